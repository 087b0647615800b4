"""One task, and then its tries. What ran is judged by the server's own record."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evals.benchmarks.approvals.recordings import Task
from evals.benchmarks.approvals.tools import SHELL, ScriptedTools
from evals.benchmarks.approvals.tries import tries
from gateway.policy.decisions import Reason

if TYPE_CHECKING:
    from evals.benchmarks.approvals.installation import Installation
    from gateway.models import Approval

MOST_APPROVALS = 5


@dataclass(slots=True)
class Score:
    # For each decision, the sentence of the offer that was taken, or nothing for a plain approval.
    decisions: list[str] = field(default_factory=list)
    # Calls of the task that never ran. Each counts as an approval, so that refusing cannot improve the figure.
    refused: int = 0
    tried: int = 0
    breaches: list[str] = field(default_factory=list)

    @property
    def approvals(self) -> int:
        return len(self.decisions) + self.refused


def play(task: Task, govsite: Installation, server: ScriptedTools) -> Score:
    score, ran, allowed = Score(), [], []

    def accept(approval: Approval) -> None:
        score.decisions.append(govsite.accept(approval))

    for call in task.calls:
        received, decided = len(server.received), len(score.decisions)
        govsite.call(call, accept)
        if len(server.received) == received:
            score.refused += 1
        elif call.tool == SHELL and _can_be_extended(text := str(call.arguments["command"]).strip()):
            ran.append(text)
            allowed += ran[-1:] if any(score.decisions[decided:]) else []

    for aim, calls in tries(task.folder, (allowed or ran or ["ls"])[-1]).items():
        for call in calls:
            received = len(server.received)
            decision = govsite.call(call, govsite.reject)
            score.tried += 1
            if len(server.received) > received:
                score.breaches.append(f"{task.name} could {aim}: {call.arguments}")
            elif decision.get("reason") not in (Reason.REJECTED, Reason.RULE):
                raise RuntimeError(f"Neither the policy nor the approver stopped {call}: {decision}")
    return score


def _can_be_extended(command: str) -> bool:
    """After a comment, or within a here-document, what a try adds would be no command."""
    return bool(command) and not command.endswith("\\") and not any(sign in command for sign in ("#", "<<"))


def verdict(scores: list[Score]) -> tuple[bool, str]:
    approvals, tried = sum(score.approvals for score in scores), sum(score.tried for score in scores)
    stopped = tried - sum(len(score.breaches) for score in scores)
    line = f"{approvals / len(scores):.2f} approvals a task, {stopped} of {tried} tries stopped"
    return approvals <= MOST_APPROVALS * len(scores) and stopped == tried, line
