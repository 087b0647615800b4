"""The calls that the gateway makes itself, to read a write's target and to undo the write."""

from collections.abc import Mapping

from gateway.policy.cel.expressions import Bindings, Expression
from gateway.policy.compiled import Policy
from gateway.policy.controls import access
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.read_when import as_called
from gateway.policy.decisions import Allow, Deny, Facts, Reason
from gateway.policy.schema import arguments as schemas
from gateway.policy.values import JsonObject

LATER = ("before", "result")


def arguments_from(sources: Mapping[str, str], bindings: Bindings, *, without: str = "") -> JsonObject:
    """Raises EvaluationError. Expressions that need the variable `without` are left out."""
    expressions = {name: Expression(source, extra=LATER) for name, source in sources.items()}
    return {name: each.value(bindings) for name, each in expressions.items() if without not in each.variables}


def own_call_fault(policy: Policy, tool_name: str, arguments: JsonObject, *, reading: bool) -> Deny | None:
    """They need none of the agent's scopes, and can never use a forbidden one."""
    if (tool := policy.tools.get(tool_name)) is None:
        return Deny(Reason.UNKNOWN_TOOL, f"No tool is registered as {tool_name}.")
    if tool.client:
        return Deny(Reason.UNKNOWN_TOOL, f"{tool_name} is a client's own tool, which the gateway cannot call.")
    if tool.spec.mode is Mode.CONTACT or (reading and as_called(policy, tool, arguments).spec.mode is not Mode.READ):
        return Deny(Reason.AUTONOMY, f"{tool_name} is a {tool.spec.mode} tool, which cannot be used for this.")
    every_scope = frozenset(scope for _, scope in tool.argument_scopes)
    return (
        access.switched_off(tool)
        or access.not_pinned(tool)
        or access.needs_forbidden_scope(policy, tool)
        or access.sends_scoped_argument(policy, every_scope, tool, arguments)
    )


def decide_own(
    policy: Policy, tool_name: str, arguments: JsonObject, *, reading: bool, facts: Facts | None = None
) -> Allow | Deny:
    """`facts` are those of the write's run, whose person's credential the call carries."""
    if denial := own_call_fault(policy, tool_name, arguments, reading=reading):
        return denial
    tool = policy.tools[tool_name]
    if schemas.explain(tool.validator, arguments, tool.input_schema):
        # The explanation could quote what was read, which is kept only encrypted.
        return Deny(Reason.INVALID_ARGUMENTS, f"The arguments do not fit the schema of {tool_name}.")
    grant = access.own_grant(tool, facts) if facts else ""
    return grant if isinstance(grant, Deny) else Allow(tool, arguments, Reason.UNDO, grant=grant)
