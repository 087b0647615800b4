"""Whether an expression fits the policy's names and the schemas of the tools that it covers."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches

from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.references import Comparison, Read, Steps, references
from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.problems import Place, Problem
from gateway.policy.schema import arguments
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.schema.subschemas import Place as SchemaPlace
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import Snapshot

_FIELDS: dict[Steps, tuple[str, ...]] = {
    ("agent",): ("name", "autonomy", "clearance", "scopes"),
    ("tool",): ("name", "server", "mode", "tier", "tags"),
    ("run",): ("id", "labels", "seen"),
    ("earlier",): ("args", "result"),
}
_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}


class Vocabulary:
    """The names that a policy defines. What is switched off counts, so switching off breaks no expression."""

    def __init__(self, snapshot: Snapshot) -> None:
        tools = snapshot.tools.values()
        self.tags = {tag for tool in tools for tag in tool.tags}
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
            ("tool", "server"): ("There is no server named", {*snapshot.servers, *(tool.server for tool in tools)}),
            ("tool", "mode"): ("There is no mode", list(Mode)),
            ("tool", "tier"): ("There is no tier", range(1, 5)),
            ("tool", "tags", EACH): ("No tool has the tag", self.tags),
            ("run", "labels", EACH): ("No tool sets the label", {label for tool in tools for label in tool.labels}),
        }

    def problems(self, place: Place, expression: Expression) -> Iterator[Problem]:
        for found in references(expression.tree):
            if isinstance(found, Read):
                outer, name = found.steps[:-1], found.steps[-1]
                if (known := self._fields.get(outer)) is not None and name not in known:
                    yield Problem(place, f"There is no {ArgumentPath(found.steps)}. {advice(name, known)}")
            elif found.exact and found.steps in self._values:
                fault, known = self._values[found.steps]
                if found.constant not in known:
                    yield Problem(place, f"{fault} {_shown(found.constant)}. {advice(str(found.constant), known)}")


def advice(name: str, known: Collection[object]) -> str:
    close = get_close_matches(name, sorted(map(str, known)), n=1)
    return f"Did you mean {close[0]}?" if close else "Check the spelling."


def arguments_schema(tool: Tool) -> JsonObject:
    """What `args` holds."""
    schema = tool.input_schema
    if not (contact := tool.spec.contact):
        return schema
    parts = {"gives": {"type": "string"}, "asks": {"type": "string"}}
    required = [*schema.get("required", ()), "gives", contact.text]
    return schema | {"properties": schema.get("properties", {}) | parts, "required": required}


def argument_problems(
    place: Place, expression: Expression, roots: Mapping[Steps, Sequence[Tool]], *, condition: bool
) -> Iterator[Problem]:
    """`roots` gives the tools whose arguments each variable, such as `args`, can hold."""
    for found in references(expression.tree, condition=condition):
        for root, tools in roots.items():
            steps = found.steps[len(root) :]
            if found.steps[: len(root)] != root or not steps or not tools or not all(t.definition for t in tools):
                continue
            if isinstance(found, Comparison):
                yield from _comparison_problems(place, found, steps, tools)
            else:
                yield from _read_problems(place, found, steps, tools, by_tool="tool" in expression.variables)


def _read_problems(
    place: Place, read: Read, steps: Steps, tools: Sequence[Tool], *, by_tool: bool
) -> Iterator[Problem]:
    name = ArgumentPath(read.steps)
    outers = {tool.name: _at(tool, steps[:-1]) for tool in tools}
    if not any(outer.nodes for outer in outers.values()):
        # The step before this one is reported, or lies in an open-ended object.
        return
    lacking = [
        tool.name for tool in tools if arguments.resolve(arguments_schema(tool), ArgumentPath(steps)) == "absent"
    ]
    if len(lacking) == len(tools):
        hint = advice(steps[-1], {known for outer in outers.values() for known in outer.names})
        yield Problem(place, f"{name} is not in the schema of {', '.join(lacking[:5])}. {hint}")
    elif read.needed and steps[-1] != EACH:
        # An expression that looks at `tool` may well read each argument only for the tools that have it.
        optional = [
            tool
            for tool, outer in outers.items()
            if not (by_tool and tool in lacking) and not any(steps[-1] in n.get("required", ()) for n in outer.nodes)
        ]
        if optional:
            message = f"A call of {optional[0]} can leave out {name}, and this then fails. Test it with has() first."
            yield Problem(place, message, warning=True)


def _comparison_problems(place: Place, found: Comparison, steps: Steps, tools: Sequence[Tool]) -> Iterator[Problem]:
    places = [at for tool in tools if (at := _at(tool, steps)).nodes]
    kind = _KINDS.get(type(found.constant))
    if not places or kind in (None, "null") or any(at.untyped for at in places):
        return
    # A node that only combines or refers to others says nothing of its own.
    nodes = [node for at in places for node in at.nodes if node.keys() & {"type", "enum", "const"}]
    fitting = [node for node in nodes if kind in _kinds(node)]
    name, shown = ArgumentPath(found.steps), _shown(found.constant)
    if nodes and not fitting:
        kinds = " or ".join(sorted({kind for node in nodes for kind in _kinds(node)}))
        yield Problem(place, f"{name} is of type {kinds}, and is compared with the {kind} {shown}.")
    elif found.exact and fitting and all(map(_choices, fitting)):
        choices = [choice for node in fitting for choice in _choices(node)]
        if found.constant not in choices:
            yield Problem(place, f"{name} is never {shown}. It is one of {_shown(choices[:20])}.")


def _at(tool: Tool, steps: Steps) -> SchemaPlace:
    at = SchemaPlace.top(arguments_schema(tool))
    for step in steps:
        at = at.item() if step == EACH else at.under(step)
    return at


def _choices(node: JsonObject) -> list[Json]:
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def _kinds(node: JsonObject) -> set[str]:
    if "type" not in node:
        return {_KINDS.get(type(choice), "object") for choice in _choices(node)}
    stated = [node["type"]] if isinstance(node["type"], str) else node["type"]
    return {"number" if kind == "integer" else kind for kind in stated}


def _shown(value: Json) -> str:
    return json.dumps(value, default=repr)
