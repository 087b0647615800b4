"""The allowances that people gave, as they would have stood under the draft."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from evals.replay.records import Record
from gateway.audit.log import Kind
from gateway.policy.compiled import Policy
from gateway.policy.controls.allowances import Terms, allowance_of
from gateway.policy.history import Allowance


class PastAllowances:
    def __init__(self) -> None:
        self._given: dict[str, Allowance] = {}
        self._erased: set[str] = set()
        # The allowance that released each request, until that is asked again.
        self._releasing: dict[str, str] = {}

    def give(self, policy: Policy, record: Record) -> None:
        self._given = {name: each for name, each in self._given.items() if each.expires_at > record.at}
        if (words := record.payload()) is None:
            self._erased.add(record["approval"])
            return
        terms = Terms(
            agent=record["agent"],
            tools=tuple(record["tools"]),
            when=words["when"],
            seconds=(datetime.fromisoformat(record["until"]) - record.at).total_seconds(),
            person=record["person"],
            run=record["run"],
            labels=tuple(record["labels"]),
            uses=record["uses"] or None,
        )
        allowance = allowance_of(policy, terms, record["actor"], record.at)
        self._given[record["approval"]] = replace(allowance, id=record["approval"])

    def use(self, allowance_id: str) -> None:
        if (used := self._given.get(allowance_id)) and used.uses_left:
            self._given[allowance_id] = replace(used, uses_left=used.uses_left - 1)

    def end(self, allowance_id: str) -> None:
        self._given.pop(allowance_id, None)

    def note_release(self, record: Record) -> None:
        self._releasing.pop(record["approval"], None)
        if record["allowance"]:
            self._releasing[record["approval"]] = record["allowance"]

    def released(self, record: Record) -> str:
        """The allowance, if this is the last check on a request that one released."""
        return self._releasing.get(record["approval"], "") if record.role == Kind.RELEASE else ""

    def open_to(self, record: Record) -> Iterator[Allowance]:
        """In the gateway's order, where those that count their uses come last."""
        for each in sorted(self._given.values(), key=lambda each: each.uses_left is not None):
            if self.released(record) in ("", each.id):
                yield each

    def is_unknown(self, record: Record) -> bool:
        return record["allowance"] in self._erased


def with_people_of(given: Record, policy: Policy) -> Policy:
    """A replay takes people's groups as they were. If someone left theirs, the log has the allowance's end."""
    snapshot, groups = policy.snapshot, dict(policy.snapshot.groups)
    members = [(snapshot.tools[name].approvers, given["actor"]) for name in given["tools"] if name in snapshot.tools]
    if given["person"] and (agent := snapshot.agents.get(given["agent"])):
        members += [(group, given["person"]) for group in agent.used_by[:1]]
    for group, name in members:
        groups[group] = tuple({*groups.get(group, ()), name})
    return replace(policy, snapshot=snapshot.model_copy(update={"groups": groups}))
