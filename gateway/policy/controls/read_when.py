"""A call of a write tool that only reads, by the tool's `read_when`."""

from gateway.policy.cel.bindings import bindings_of_call
from gateway.policy.cel.expressions import EvaluationError
from gateway.policy.compiled import Policy
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject


def as_called(policy: Policy, tool: Tool, arguments: JsonObject) -> Tool:
    """The tool with the mode that this call has. All that follows a decision goes by that mode."""
    return tool.as_read if only_reads(policy, tool, arguments) else tool


def only_reads(policy: Policy, tool: Tool, arguments: JsonObject) -> bool:
    """Any doubt leaves it a write."""
    if tool.read_when is None or tool.may_be_misread(arguments):
        return False
    try:
        return tool.read_when.holds(bindings_of_call(policy, tool, arguments))
    except EvaluationError:
        return False
