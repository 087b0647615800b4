"""Whether an expression fits the schemas of the tools that it covers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.references import Comparison, Read, Steps, references, values_needed
from gateway.policy.check.covered import Covered
from gateway.policy.check.expressions import advice, shown
from gateway.policy.problems import Place, Problem, some_of
from gateway.policy.schema import arguments
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.schema.subschemas import Place as SchemaPlace
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject

# What `args` can hold in a request for resources or prompts.
RESOURCE_ARGUMENTS = ("uri", "name", "arguments", "ref", "argument", "context")

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}


def arguments_schema(tool: Tool) -> JsonObject:
    """What `args` holds."""
    schema = tool.input_schema
    if not (contact := tool.spec.contact):
        return schema
    parts = {"gives": {"type": "string"}, "asks": {"type": "string"}}
    required = [*schema.get("required", ()), "gives", contact.text]
    return schema | {"properties": schema.get("properties", {}) | parts, "required": required}


def argument_problems(
    place: Place,
    expression: Expression,
    roots: Mapping[Steps, Sequence[Tool]],
    *,
    condition: bool,
    cost: bool = False,
    but: Collection[str] = (),
) -> Iterator[Problem]:
    """`roots` gives the tools whose arguments each variable, such as `args`, can hold. `but` are not checked."""
    # An expression that looks at `tool` may well read each argument only for the tools that it fits.
    by_tool = "tool" in expression.variables
    for root, given in roots.items():
        covered = given if isinstance(given, Covered) else Covered(given)
        tools = covered.defined

        def within(path: Steps, root: Steps = root) -> Steps:
            steps = path[len(root) :] if path[: len(root)] == root else ()
            return () if steps and steps[0] in but else steps

        problems: list[Problem] = []
        for found in references(expression.tree, condition=condition) if tools else ():
            if steps := within(found.steps):
                if isinstance(found, Comparison):
                    problems.extend(_comparison_problems(place, found, steps, covered, by_tool=by_tool))
                else:
                    problems.extend(_read_problems(place, found, steps, covered, by_tool=by_tool))
        for path in values_needed(expression.tree, whole=condition or cost) if tools else ():
            if steps := within(path):
                problems.extend(_null_problems(place, path, steps, covered))
        # A tool with no definition yet may be the one that it fits.
        yield from (replace(each, warning=True) if len(tools) < len(covered) else each for each in problems)


def resource_problems(place: Place, expression: Expression, servers: Sequence[str]) -> Iterator[Problem]:
    """A request to list resources or prompts has no arguments."""
    for found in references(expression.tree) if servers and "tool" not in expression.variables else ():
        if isinstance(found, Read) and found.needed and found.steps[:-1] == ("args",):
            message = (
                f"It also covers the resources and prompts of {some_of(servers)}. A request for them can leave out "
                f"{ArgumentPath(found.steps)}, and this then fails. Test it with has() first."
            )
            yield Problem(place, message, warning=True)


def _read_problems(place: Place, read: Read, steps: Steps, covered: Covered, *, by_tool: bool) -> Iterator[Problem]:
    name = ArgumentPath(read.steps)
    if not covered.once(_reach, steps[:-1]):
        # The step before this one is reported, or lies in an open-ended object.
        return
    if len(lacking := covered.once(_lacking, steps)) == len(covered.defined):
        hint = advice(steps[-1], covered.once(_names, steps[:-1]))
        yield Problem(place, f"{name} is not in the schema of {some_of(lacking)}. {hint}")
    elif read.needed and steps[-1] != EACH and (optional := covered.once(_optional, steps, by_tool)):
        message = f"A call of {some_of(optional)} can leave out {name}, and this then fails. Test it with has() first."
        yield Problem(place, message, warning=True)


def _reach(tools: Sequence[Tool], steps: Steps) -> bool:
    return any(_at(tool, steps).nodes for tool in tools)


def _names(tools: Sequence[Tool], steps: Steps) -> set[str]:
    return {name for tool in tools for name in _at(tool, steps).names}


def _lacking(tools: Sequence[Tool], steps: Steps) -> list[str]:
    return [tool.name for tool in tools if arguments.resolve(arguments_schema(tool), ArgumentPath(steps)) == "absent"]


def _optional(tools: Sequence[Tool], steps: Steps, by_tool: bool) -> list[str]:
    lacking = set(_lacking(tools, steps) if by_tool else ())
    return [
        tool.name
        for tool in tools
        if tool.name not in lacking and not any(steps[-1] in n.get("required", ()) for n in _at(tool, steps[:-1]).nodes)
    ]


def _nullable(tools: Sequence[Tool], steps: Steps) -> list[str]:
    return [tool.name for tool in tools if any("null" in _kinds(node) for node in _at(tool, steps).nodes)]


def _null_problems(place: Place, path: Steps, steps: Steps, covered: Covered) -> Iterator[Problem]:
    if nullable := covered.once(_nullable, steps):
        name = ArgumentPath(path)
        plain = all(step.isidentifier() for step in path)
        guard = f"`has({name}) && {name} != null`" if plain else "`!= null`"
        message = (
            f"A call of {some_of(nullable)} can send null for {name}, and this then fails, since has() is true of "
            f"a null. Test it with {guard} first."
        )
        yield Problem(place, message, warning=True)


def _comparison_problems(
    place: Place, found: Comparison, steps: Steps, covered: Covered, *, by_tool: bool
) -> Iterator[Problem]:
    if (kind := _KINDS.get(type(found.constant))) in (None, "null"):
        return
    misfits, kinds, none_fits, choices = covered.once(_fit, steps, kind)
    name, constant = ArgumentPath(found.steps), shown(found.constant)
    if misfits and none_fits:
        yield Problem(place, f"{name} is of type {kinds}, and is compared with the {kind} {constant}.")
    elif misfits and not by_tool:
        message = f"In {some_of(misfits)}, {name} is of type {kinds}, and is compared with the {kind} {constant}."
        yield Problem(place, f"{message} Cover fewer tools, or test tool.name first.", warning=True)
    if found.exact and choices and found.constant not in choices:
        yield Problem(place, f"{name} is never {constant}. It is one of {shown(choices[:20])}.")


def _fit(tools: Sequence[Tool], steps: Steps, kind: str) -> tuple[list[str], str, bool, list[Json]]:
    """The tools that take other kinds, those kinds, whether none takes this one, and its only values, if any."""
    places = {tool.name: at for tool in tools if (at := _at(tool, steps)).nodes}
    # A node that only combines or refers to others says nothing of its own.
    typed = {
        tool: [node for node in at.nodes if node.keys() & {"type", "enum", "const"}]
        for tool, at in places.items()
        if not at.untyped
    }
    fitting = [node for nodes in typed.values() for node in nodes if kind in _kinds(node)]
    misfits = [tool for tool, nodes in typed.items() if nodes and not any(kind in _kinds(node) for node in nodes)]
    kinds = " or ".join(sorted({kind for tool in misfits for node in typed[tool] for kind in _kinds(node)}))
    all_typed = len(typed) == len(places)
    closed = fitting if all_typed and all(map(_choices, fitting)) else []
    return misfits, kinds, all_typed and not fitting, [choice for node in closed for choice in _choices(node)]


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
