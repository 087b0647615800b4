"""Whether a tool's `undo` and `preview` name calls that the gateway could make. Each is decided again when made."""

from collections.abc import Iterator
from contextlib import suppress

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression, ExpressionError
from gateway.policy.check.expressions import advice
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.read_when import only_reads
from gateway.policy.controls.undo import LATER
from gateway.policy.problems import Place, Problem
from gateway.policy.schema import arguments
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.schema.subschemas import Place as SchemaPlace
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import CallSpec, PreviewSpec, UndoSpec


def undo_expressions(undo: UndoSpec) -> Iterator[tuple[Place, str, tuple[str, ...]]]:
    """Each expression's place under its tool, its source, and the variables that it has beyond the usual ones."""
    for name, source in undo.args.items():
        yield ("undo", "args", name), source, LATER if undo.before else ("result",)
    for name, source in undo.before.args.items() if undo.before else ():
        yield ("undo", "before", "args", name), source, ()


def undo_problems(policy: Policy, tool: Tool, undo: UndoSpec) -> Iterator[Problem]:
    here = ("tools", tool.name, "undo")
    if tool.spec.mode is Mode.READ:
        yield Problem(here, "A read has nothing to undo. Set the mode, or remove this.")
    yield from _call_problems(policy, here, undo, reading=False)
    if undo.before:
        yield from _call_problems(policy, (*here, "before"), undo.before, reading=True)


def preview_problems(policy: Policy, tool: Tool, preview: PreviewSpec) -> Iterator[Problem]:
    here = ("tools", tool.name, "preview")
    if tool.spec.mode is Mode.READ:
        yield Problem(here, "A read changes nothing, so it has no preview. Set the mode, or remove this.")
    yield from _call_problems(policy, here, preview, reading=True)
    schema, name = tool.input_schema, preview.compare
    if name and tool.definition and arguments.resolve(schema, ArgumentPath((name,))) == "absent":
        hint = advice(name, SchemaPlace.top(schema).names)
        yield Problem((*here, "compare"), f"The schema of {tool.name} has no argument {name}. {hint}")


def _call_problems(policy: Policy, here: Place, call: CallSpec, *, reading: bool) -> Iterator[Problem]:
    place, key = (*here, "tool"), here[2]
    if (tool := policy.tools.get(call.tool)) is None:
        yield Problem(place, f"There is no tool named {call.tool}. {advice(call.tool, policy.tools)}")
        return
    if reading and tool.spec.mode is not Mode.READ and tool.read_when is None:
        yield Problem(place, f"{here[-1]} runs ahead of any approval, so it must be a read, and {tool.name} is not.")
    elif tool.spec.mode is Mode.CONTACT:
        yield Problem(place, f"{tool.name} is a contact tool, and an undo cannot message a person.")
    elif not reading and tool.spec.mode is Mode.READ:
        yield Problem(place, f"{tool.name} is a read, so it would undo nothing. Name the write that reverses this.")
    if forbidden := sorted(tool.scopes & policy.forbidden):
        yield Problem(place, f"{tool.name} needs the forbidden scope {forbidden[0]}, which no {key} can use.")
    if not tool.active:
        lost = "this cannot be undone" if key == "undo" else "approvers get no preview"
        yield Problem(place, f"{tool.name} is switched off, so {lost}.", warning=True)
    constants = _constants(call)
    if reading and tool.read_when and len(constants) == len(call.args) and not only_reads(policy, tool, constants):
        yield Problem((*here, "args"), f"This must be a read, and the read_when of {tool.name} is not true of it.")
    yield from _forbidden_arguments(policy, (*here, "args"), tool, call, constants)
    if tool.definition:
        yield from _misfits((*here, "args"), tool, call, constants)


def _forbidden_arguments(
    policy: Policy, here: Place, tool: Tool, call: CallSpec, constants: JsonObject
) -> Iterator[Problem]:
    for path, scope in tool.argument_scopes:
        for name in call.args if scope in policy.forbidden else ():
            if (rest := path.past_key(name)) is None:
                continue
            fault = f"{path} needs the forbidden scope {scope}, which no {here[2]} can use."
            if rest.steps and name not in constants:
                yield Problem((*here, name), f"{fault} The call is refused whenever this holds it.", warning=True)
            elif path.sent_in({name: constants.get(name)}):
                yield Problem((*here, name), f"{fault} Leave it out.")


def _misfits(here: Place, tool: Tool, call: CallSpec, constants: JsonObject) -> Iterator[Problem]:
    schema = tool.input_schema
    for name in call.args:
        if arguments.resolve(schema, ArgumentPath((name,))) == "absent":
            hint = advice(name, SchemaPlace.top(schema).names)
            yield Problem((*here, name), f"The schema of {tool.name} has no argument {name}. {hint}")
    if missing := [name for name in schema.get("required", ()) if name not in call.args]:
        yield Problem(here, f"{tool.name} requires {', '.join(missing)}. Give an expression for each.")
    for error in compile_schema(schema).iter_errors(constants):
        if error.instance_path:
            yield Problem((*here, error.instance_path[0]), f"This breaks the schema of {tool.name}: {error.message}.")


def _constants(call: CallSpec) -> JsonObject:
    """The arguments whose values are known already. An expression that is at fault is reported elsewhere."""
    known = {}
    for name, source in call.args.items():
        with suppress(ExpressionError, EvaluationError):
            known[name] = Expression(source, extra=LATER).value(Bindings())
    return known
