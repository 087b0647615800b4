"""Calls and sends as events for metrics and traces."""

from collections.abc import Awaitable

from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.registry.in_force import last_policy
from gateway.runtime.calls.requests import Request
from gateway.runtime.sending.pending import Outcome, PendingSend, Status
from gateway.runtime.state.replies import Reply
from gateway.telemetry.events import UNKNOWN_TOOL, Call, Observation, Send

_TOOL_CALL = "tools/call"


async def observed_call(request: Request, conducting: Awaitable[Reply]) -> Reply:
    call = Call(agent=request.principal.agent, method=request.method or _TOOL_CALL)
    with Observation(call):
        reply = await conducting
        call.tool = _known_name(request)
        call.verdict, call.reason, call.rule = str(reply.verdict), str(reply.reason), reply.rule
        call.seq, call.action = reply.seq, reply.action
    return reply


async def observed_send(pending: PendingSend, sending: Awaitable[Outcome]) -> Outcome:
    send = Send(
        server=pending.permit.server,
        method=pending.permit.method or _TOOL_CALL,
        tool=pending.tool.name,
        seq=pending.permit.seq,
        action=pending.claims[0] if pending.claims else "",
        status=Status.CANCELLED.value,
    )
    with Observation(send):
        outcome = await sending
        send.status = outcome.status.value
    return outcome


def _known_name(request: Request) -> str:
    """An agent can write anything as a tool's name. A request for resources is named by the gateway."""
    policy = last_policy()
    known = request.method or request.tool == CHECK_APPROVAL["name"] or (policy and request.tool in policy.tools)
    return request.tool if known else UNKNOWN_TOOL
