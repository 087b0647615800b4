"""Replays that keep each call's verdict, so that two policies can be compared call by call."""

from collections.abc import Collection
from dataclasses import dataclass, field

from evals.replay.records import Record
from evals.replay.replayer import Replayer
from evals.replay.report import Report, Ruling
from gateway.audit.log import Kind
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Ask, Deny, Reason


@dataclass(slots=True)
class Tally(Report):
    """By the number of each call's entry."""

    # Of the calls that really asked, or ran under an allowance.
    rulings: dict[int, Ruling] = field(default_factory=dict)
    # The tool of each, within the window.
    denied: dict[int, str] = field(default_factory=dict)
    doubtful: set[int] = field(default_factory=set)
    last: int = 0

    def compare(self, record: Record, now: Ruling) -> None:
        if record.role != Kind.CALL:
            return
        self.last = record["seq"]
        if record["verdict"] == Ask.verdict or record.own_reason == Reason.ALLOWANCE:
            self.rulings[record["seq"]] = now
        if now.verdict == Deny.verdict and self._covers(record):
            self.denied[record["seq"]] = record["tool"]

    def cannot_judge(self, record: Record, why: str) -> None:
        self.doubtful.add(record["seq"])

    def frees(self, seq: int, before: "Tally") -> bool:
        """Whether the call runs at once, and did not."""
        now, was = self.rulings.get(seq), before.rulings.get(seq)
        return now is not None and now.verdict == Allow.verdict and (was is None or was.verdict != Allow.verdict)


class Recount:
    """A replay for the calls of some tools. It passes over those of any other that leaves nothing for later ones."""

    def __init__(self, policy: Policy, tools: Collection[str], tally: Tally) -> None:
        self.tally, self.replayer = tally, Replayer(policy, tally)
        self._idle = {name for name in policy.tools if name not in tools and not _has_effects(policy, name)}

    def take(self, record: Record) -> None:
        if record["tool"] not in self._idle:
            self.replayer.take(record)


def _has_effects(policy: Policy, name: str) -> bool:
    spec, guards = policy.tools[name].spec, policy.guards[name]
    return bool(spec.labels or spec.remember or spec.contact or guards.budgets or guards.watchers)
