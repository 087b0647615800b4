"""Handing waiting requests to their new approvers after a change of policy. The last check does not rely on it."""

from collections.abc import Iterator
from contextlib import suppress

from gateway.audit.log import Log
from gateway.models import Action, Approval
from gateway.models.sealing import SealError
from gateway.policy.controls.approvers import naming
from gateway.policy.decisions import Ask
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.last_check import decide_again
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import questions_of
from gateway.runtime.state.approvals import ask_again
from gateway.runtime.state.approvers import naming_in
from gateway.runtime.state.runs import locked_run


def misrouted(log: Log) -> Iterator[tuple[Action, Ask]]:
    """Each with what it would be asked now. It changes nothing, and so needs no lock."""
    policy = policy_at(log.head)
    routed = {tool for tool, guards in policy.guards.items() if any(r.spec.names_approvers for r in guards.rules)}
    waiting = Action.objects.filter(state=Action.State.WAITING, preparing=False, approval__expires_at__gt=log.now)
    for brief in waiting.only("tool", "questions"):
        if (named := naming(naming_in(brief))) or brief.tool in routed:
            action = Action.objects.get(id=brief.id)
            with suppress(SealError):
                decision = decide_again(log, policy, locked_run(log, action.run_id), action)
                if isinstance(decision, Ask) and naming(decision.questions) != named:
                    yield action, decision


def reroute(log: Log) -> None:
    found = list(misrouted(log))
    for action, asked in found:
        action_states.move(action, Action.State.WAITING, questions=questions_of(asked))
    for approval in Approval.objects.filter(id__in=[action.approval_id for action, _ in found]):
        ask_again(log, policy_at(log.head), approval, "The policy now names other approvers for it.")
