"""What a replay finds."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from evals.replay.records import Record
from gateway.policy.values import JsonObject

EXAMPLES = 3


class Doubt(StrEnum):
    """Why a decision cannot be judged, when its own arguments are there."""

    NO_PIN = "the tool has no pinned definition"
    EARLIER_ARGUMENTS = "it depends on an earlier call whose arguments are gone"
    RESULT_ERASED = "it depends on a result that was erased"
    RESULT_MASKED = "it depends on a result that was masked"
    CONDITION_ERASED = "it depends on an allowance whose condition was erased"
    NEVER_RAN = "it depends on the result of a call that only the draft would have sent then"
    ARRIVAL = "it arrived while an earlier call was finishing"


class Ruling(NamedTuple):
    verdict: str
    reason: str
    rule: str

    def __str__(self) -> str:
        why = self.reason if not self.rule else self.rule if self.reason == "rule" else f"{self.rule}: {self.reason}"
        return f"{self.verdict} ({why})"


@dataclass(slots=True)
class Difference:
    tool: str
    was: Ruling
    now: Ruling
    count: int = 0
    examples: list[JsonObject] = field(default_factory=list)

    @property
    def changes_verdict(self) -> bool:
        return self.was.verdict != self.now.verdict


@dataclass(slots=True)
class Report:
    since: datetime | None = None
    agent: str = ""
    judged: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)
    not_compared: Counter[str] = field(default_factory=Counter)
    _groups: dict[tuple[str, Ruling, Ruling], Difference] = field(default_factory=dict)

    @property
    def differences(self) -> list[Difference]:
        """Changed verdicts first, then those that only have another reason. The most frequent lead."""
        return sorted(self._groups.values(), key=lambda each: (not each.changes_verdict, -each.count, each.tool))

    def compare(self, record: Record, now: Ruling) -> None:
        if not self._covers(record):
            return
        self.judged += 1
        if (was := Ruling(record["verdict"], record["reason"], record["rule"])) != now:
            group = self._groups.setdefault((record["tool"], was, now), Difference(record["tool"], was, now))
            group.count += 1
            if len(group.examples) < EXAMPLES:
                where = {name: record[name] for name in ("seq", "at", "kind", "agent", "run")}
                group.examples.append(where | {"args": record.payload()})

    def cannot_judge(self, record: Record, why: str) -> None:
        if self._covers(record):
            self.unjudged[why] += 1

    def pass_over(self, record: Record, what: str) -> None:
        if self._covers(record):
            self.not_compared[what] += 1

    def includes(self, agent: str, at: datetime) -> bool:
        return self.agent in ("", agent) and (self.since is None or at >= self.since)

    def _covers(self, record: Record) -> bool:
        return self.includes(record["agent"], record.at)
