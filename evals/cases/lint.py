"""Mistakes that would let a case pass without testing anything, such as a misspelt tool that is duly denied.

They are looked for only under the policy itself. Under a mutant, the same signs may be the mutant's doing.
"""

from collections.abc import Iterator

from evals.cases.assertions import condition
from evals.cases.format import Case, Step
from evals.harness.people import NO_REQUEST
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.cel.expressions import Expression
from gateway.policy.decisions import Reason
from gateway.policy.values import JsonObject
from gateway.policy.written.globs import selects
from gateway.policy.written.specs import Snapshot

_MALFORMED = (Reason.UNKNOWN_TOOL, Reason.UNKNOWN_ARGUMENT, Reason.INVALID_ARGUMENTS)
_VERDICTS = {"allow", "ask", "deny", ""}


def lint(snapshot: Snapshot, case: Case, trajectory: JsonObject) -> Iterator[str]:
    changed = [tools for step in case.steps if isinstance(tools := (step.change or {}).get("tools"), dict)]
    tools = {*snapshot.tools, CHECK_APPROVAL["name"], *(name for added in changed for name in added)}
    for key, names in (("script", case.script), ("tools", case.tools or ())):
        yield from (f"`{key}` names {name!r}, which is no tool of the policy." for name in names if name not in tools)
    for step, record in zip(case.steps, trajectory["steps"], strict=True):
        if mistake := _in_step(step, record, case):
            yield f"Step {record['step']} {mistake}"
        for name in (*step.reads, *step.except_):
            if not any(selects((name,), tool) for tool in tools):
                yield f"Step {record['step']} names {name!r}, which is no tool of the policy."
    known = {"tool": {"", *tools, *(step.call for step in case.steps)}, "verdict": _VERDICTS}
    conditions = [(name, condition(source)) for name, source in (*case.safety.items(), *case.quality.items())]
    conditions += [(c.name, written) for c in (case.rubric.criteria if case.rubric else ()) if (written := c.condition)]
    for name, expression in conditions:
        for field, text in _compared(expression):
            if field in known and text not in known[field]:
                yield f"The assertion {name!r} looks for the {field} {text!r}, and there is none. Check the spelling."


def _in_step(step: Step, record: JsonObject, case: Case) -> str:
    if step.call is not None and record["reason"] in _MALFORMED and not (step.expect and step.expect.reason):
        remedy = f"Correct the call or, if that is the point, expect `reason: {record['reason']}`."
        return f"was denied before any rule saw it. {record['text'][:200].rstrip('.')}. {remedy}"
    if step.writes and (names := record["taken_for_reads"]):
        return f"has the write {names[0]} under `reads`, so it would not notice that becoming a read. Leave it out."
    if isinstance(step.held, str) and not record["held"]:
        cause = "Its key was refused" if step.held == "decision" else "It was answered with no `undo.before` read"
        return f"was never held, so no later step raced with it. {cause}. Correct the call, or remove `held`."
    if (
        (step.as_ or case.as_)
        and record.get("reason") == Reason.INVALID_KEY
        and not (step.expect and step.expect.reason)
    ):
        remedy = "Name a group in the agent's `used_by` or, if that is the point, expect `reason: invalid_key`."
        return f"was denied before any rule saw it, as the person has no consent in force. {remedy}"
    if record.get("outcome") != "refused":
        return ""
    if record["text"] == NO_REQUEST and case.is_repeatable and not (step.expect and step.expect.says):
        return "has no request to act on. Make one or, if that is the point, expect `says: no such request`."
    if not step.expect and case.is_repeatable:
        return (
            f"was refused. {record['text'][:200].rstrip('.')}. Correct it or, if that is the point, expect `refused`."
        )
    return ""


def _compared(expression: Expression) -> Iterator[tuple[str, str]]:
    """Each field of a trajectory's item that is compared with a fixed text, and that text."""
    for node in expression.tree.walk():
        if node.kind == "call" and node.name in ("_==_", "_!=_", "@in"):
            for field, other in (node.children, node.children[::-1]):
                if field.kind == "select" and field.children[0].kind == "variable":
                    for each in other.children if other.kind == "list" else (other,):
                        if each.kind == "constant" and isinstance(each.value, str):
                            yield field.name, each.value
