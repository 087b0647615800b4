"""Keys that cannot work for a tool that its client runs, since the gateway neither calls it nor sees its result."""

from collections.abc import Iterator

from gateway.policy.compiled import Policy
from gateway.policy.problems import Problem

_IN_VAIN = {
    "mask": "The client gives the result to its agent, so this hides nothing from the agent. It masks only the log.",
    "remember": "The result is only the client's word, so nothing is remembered from it. Use a label, or remove this.",
}


def client_tool_problems(policy: Policy) -> Iterator[Problem]:
    theirs = {name for name, tool in policy.tools.items() if tool.client}
    for name, spec in policy.snapshot.tools.items() if theirs else ():
        if spec.active and name in theirs:
            given = (key for key in _IN_VAIN if getattr(spec, key))
            yield from (Problem(("tools", name, key), _IN_VAIN[key], warning=True) for key in given)
        calls = {("undo",): spec.undo, ("undo", "before"): spec.undo and spec.undo.before, ("preview",): spec.preview}
        for place, call in calls.items():
            if spec.active and call and call.tool in theirs:
                message = f"Only its client can run {call.tool}, and the gateway makes this call. Name an MCP tool."
                yield Problem(("tools", name, *place, "tool"), message)
    for name, precondition in policy.snapshot.preconditions.items():
        if precondition.active and precondition.after in theirs:
            message = (
                f"What {precondition.after} did is only its client's word, so this cannot be met. Name an MCP tool."
            )
            yield Problem(("preconditions", name, "after"), message, warning=True)
