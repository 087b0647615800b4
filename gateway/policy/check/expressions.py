"""Whether an expression fits the policy's names."""

import json
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.references import Read, Steps, references
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.problems import Place, Problem
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.values import Json
from gateway.policy.written.specs import REQUESTER, Snapshot

_FIELDS: dict[Steps, tuple[str, ...]] = {
    ("agent",): ("name", "autonomy", "clearance", "scopes"),
    ("tool",): ("name", "server", "mode", "tier", "tags", "has_allow_rule"),
    ("run",): ("id", "labels", "seen"),
    ("person",): ("name", "groups"),
    ("earlier",): ("args", "result"),
}


class Vocabulary:
    """The names that a policy defines. What is switched off counts, so switching off breaks no expression."""

    def __init__(self, snapshot: Snapshot, stored: Snapshot | None = None) -> None:
        """A file says nothing of people, so their groups can come from the `stored` policy."""
        tools = snapshot.tools.values()
        self.tags = {tag for tool in tools for tag in tool.tags}
        self.servers = {*snapshot.servers, *(tool.server for tool in tools)}
        self._fields: dict[Steps, Collection[str]] = {
            **_FIELDS,
            ("lists",): snapshot.lists,
            ("run", "seen"): {name for tool in tools for name in tool.remember},
        }
        self._values: dict[Steps, tuple[str, Collection[Json]]] = {
            ("agent", "name"): ("There is no agent named", snapshot.agents),
            ("agent", "autonomy"): ("There is no autonomy", list(Autonomy)),
            ("agent", "clearance"): ("There is no clearance", range(1, 5)),
            ("tool", "name"): ("There is no tool named", snapshot.tools),
            ("tool", "server"): ("There is no server named", self.servers),
            ("tool", "mode"): ("There is no mode", list(Mode)),
            ("tool", "tier"): ("There is no tier", range(1, 5)),
            ("tool", "tags", EACH): ("No tool has the tag", self.tags),
            ("run", "labels", EACH): ("No tool sets the label", {label for tool in tools for label in tool.labels}),
        }
        peopled = snapshot.groups or (stored.groups if stored else {})
        used_by = (group for agent in snapshot.agents.values() for group in agent.used_by)
        # With no people at all, nothing is known of groups.
        self._groups = {*peopled, *approver_groups(snapshot), *used_by} - {REQUESTER} if peopled else None

    def problems(self, place: Place, expression: Expression) -> Iterator[Problem]:
        for found in references(expression.tree):
            if isinstance(found, Read):
                outer, name = found.steps[:-1], found.steps[-1]
                if (known := self._fields.get(outer)) is not None and name not in known:
                    yield Problem(place, f"There is no {ArgumentPath(found.steps)}. {advice(name, known)}")
            elif found.exact and found.steps == ("person", "groups", EACH):
                if self._groups is not None and found.constant not in self._groups:
                    hint = advice(str(found.constant), self._groups)
                    yield Problem(place, f"Nobody is in a group {shown(found.constant)}. {hint}", warning=True)
            elif found.exact and found.steps in self._values:
                fault, known = self._values[found.steps]
                if found.constant not in known:
                    yield Problem(place, f"{fault} {shown(found.constant)}. {advice(str(found.constant), known)}")


def advice(name: str, known: Collection[object]) -> str:
    close = get_close_matches(name, sorted(map(str, known)), n=1)
    return f"Did you mean {close[0]}?" if close else "Check the spelling."


def shown(value: Json) -> str:
    return json.dumps(value, default=repr)
