"""The ASGI application at `/api/hooks`, where a program that runs its own tools asks before each use, and reports."""

import asyncio
import math
from typing import Any, TypeVar

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gateway.audit.writer import LogUnavailable
from gateway.costs.aside import aside_if_heavy
from gateway.identity.principals import Principal
from gateway.mcp.cancellations import Cancellations
from gateway.mcp.endpoint import address_of, principal_for
from gateway.mcp.exchange import Refusal, read_with
from gateway.mcp.handlers import key_refusal, overload_refusal
from gateway.mcp.large_bodies import Share
from gateway.mcp.responses import JSON, ReplyChannel, json_response
from gateway.policy.problems import problems_in
from gateway.policy.values import Json, JsonObject, flaw
from gateway.runtime.calls import requests
from gateway.runtime.calls.letting_through import GoAhead
from gateway.runtime.calls.pipeline import Overloaded
from gateway.runtime.gateway import Gateway
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import KEY_REFUSED, Reply, text_part


class Use(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    client: str = Field(pattern=r"^[\w.-]{1,64}$")
    tool: str = Field(min_length=1, max_length=255)
    arguments: dict[str, Any] = {}
    cwd: str = Field(default="", max_length=4096)
    id: str = Field(default="", max_length=255)


class Asking(Use):
    takes_edits: bool = False
    wait_seconds: float = Field(default=math.inf, ge=0)


class Report(Use):
    failed: bool = False
    output: str = ""


Body = TypeVar("Body", bound=Use)


async def hooks_api(scope: Scope, receive: Receive, send: Send) -> None:
    request, share = Request(scope, receive), Share(send)
    channel = ReplyChannel(share.send, {JSON}, None, modern=True)
    with share, channel:
        try:
            response = json_response(await _answer(request, share, channel))
        except Refusal as refusal:
            response = json_response({"error": str(refusal)}, refusal.status, refusal.headers)
        except ClientDisconnect:
            response = Response(status_code=400)
        await response(scope, receive, channel.send)


async def _answer(request: Request, share: Share, channel: ReplyChannel) -> JsonObject:
    gateway: Gateway = request.scope["state"]["gateway"]
    # The key comes first, so that a stranger cannot make the gateway read and parse a body.
    principal = await principal_for(gateway, request)
    route = request.scope["path"].rstrip("/").rpartition("/api/hooks")[2]
    if route not in ("/ask", "/report"):
        raise Refusal(404, "The paths are /api/hooks/ask and /api/hooks/report.")
    if request.method != "POST":
        raise Refusal(405, "This path takes only POST.", Allow="POST")
    try:
        if route == "/ask":
            return await _ask(gateway, principal, request, share, channel)
        return await _report(gateway, principal, request, share)
    except Overloaded as error:
        raise overload_refusal(error, None) from None
    except LogUnavailable:
        raise Refusal(503, "The gateway cannot write its audit log. Try again later.", Retry_After="5") from None


async def _ask(
    gateway: Gateway, principal: Principal, request: Request, share: Share, channel: ReplyChannel
) -> JsonObject:
    asked, fault = await read_with(request, share, lambda _, written: _body(written, Asking))
    hook = _hook(asked, {} if fault else asked.arguments, takes_edits=asked.takes_edits)
    arguments = await aside_if_heavy(hook.sent, lambda: hook.arguments)
    hung_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def gone() -> bool:
        return hung_up.done()

    call = requests.Request(
        principal=principal, tool="", arguments=arguments, flaw=fault, gone=gone, cancelled=hung_up, hook=hook
    )
    with Cancellations().watching(principal, None, request.receive, hung_up):
        reply = await gateway.hooks.ask(
            gateway.policy, call, longest=asked.wait_seconds, on_hold=lambda: channel.hold_open("")
        )
    if reply is KEY_REFUSED:
        raise key_refusal()
    return answer_of(reply, address_of(request))


def answer_of(reply: Reply, address: str) -> JsonObject:
    link = reply.link(address)
    told: JsonObject = {"reason": str(reply.reason), "rule": reply.rule, "seq": reply.seq}
    told |= {"approval": reply.approval, "url": link, "action": reply.action}
    told["message"] = f"{reply.text} A person can decide it at {link}" if reply.invites else reply.text
    answer: JsonObject = {"allow": isinstance(reply, GoAhead)} | {name: value for name, value in told.items() if value}
    return answer | {"arguments": reply.edit} if isinstance(reply, GoAhead) and reply.edit is not None else answer


async def _report(gateway: Gateway, principal: Principal, request: Request, share: Share) -> JsonObject:
    report, fault = await read_with(request, share, lambda _, written: _body(written, Report))
    if fault:
        raise Refusal(400, f"The arguments cannot be used: {fault}.")
    result = {"content": [text_part(report.output)], "isError": report.failed}
    outcome = Outcome(Status.FAILED if report.failed else Status.DONE, result)
    seq = await gateway.hooks.report(gateway.policy, principal, _hook(report, report.arguments), outcome)
    if seq is None:
        return {"recorded": False}
    message = await gateway.hooks.remarks_on(seq)
    return {"recorded": True, "seq": seq} | ({"message": message} if message else {})


def _hook(use: Use, sent: JsonObject, *, takes_edits: bool = False) -> requests.Hook:
    return requests.Hook(client=use.client, tool=use.tool, sent=sent, cwd=use.cwd, id=use.id, takes_edits=takes_edits)


def _body(written: Json, shape: type[Body]) -> tuple[Body, str]:
    """With the flaw in its arguments, if they have one."""
    try:
        body = shape.model_validate(written)
    except ValidationError as error:
        raise Refusal(400, f"The body cannot be used. {problems_in(error)[0]}"[:500]) from None
    if fault := flaw({name: value for name, value in written.items() if name != "arguments"}, depth=2):
        raise Refusal(400, f"The body cannot be used: {fault}.")
    return body, flaw(body.arguments, depth=settings.GOVSITE_MAX_JSON_DEPTH) or ""
