"""The ASGI application at `/api/runs`, by which a service with a launcher key starts and finishes task runs."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gateway.identity.keys import RUN_KEY_PREFIX, key_digest
from gateway.identity.principals import key_in_force
from gateway.mcp.exchange import Refusal, read_body
from gateway.mcp.handlers import key_refusal
from gateway.mcp.responses import json_response
from gateway.policy.problems import problems_in
from gateway.policy.values import JsonObject
from gateway.policy.written.durations import parse_duration
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.runtime.runs.reports import report, run_named
from gateway.runtime.runs.task_runs import DEFAULT_LIFETIME, finish_run, start_run

T = TypeVar("T")
Body = TypeVar("Body", bound=BaseModel)

_PATH = re.compile(r"/api/runs(?:/(?P<run>[^/]+)(?P<finish>/finish)?)?/?\Z")
_NOT_A_LAUNCHER = "Only a launcher key works here. Make one with `govsite keys create AGENT --launcher`."


class Start(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    tools: list[str] | None = Field(default=None, max_length=10_000)
    review: Literal["each", "together"] = "each"
    title: str = ""
    expires: str = Field(default=f"{DEFAULT_LIFETIME}s", max_length=100)


class Finish(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    failure: str | None = Field(default=None, min_length=1)


async def launcher_api(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        response = await _answer(Request(scope, receive))
    except Refusal as refusal:
        response = json_response({"error": str(refusal)}, refusal.status, refusal.headers)
    except Refused as refusal:
        response = json_response({"error": str(refusal)}, {NotFound: 404, NotPermitted: 403}.get(type(refusal), 400))
    except (OperationalError, InterfaceError, PolicyTampered):
        response = json_response(
            {"error": "The gateway cannot use its database. Try again later."}, 503, {"Retry-After": "5"}
        )
    except ClientDisconnect:
        response = Response(status_code=400)
    await response(scope, receive, send)


async def _answer(request: Request) -> Response:
    # The key comes first, so that a stranger cannot make the gateway read and parse a body.
    key, agent = await _in_thread(partial(_launcher, request.headers.get("authorization", "")))
    if not (path := _PATH.search(request.scope["path"])):
        raise Refusal(404, "The paths are /api/runs, /api/runs/ID and /api/runs/ID/finish.")
    method = "GET" if path["run"] and not path["finish"] else "POST"
    if request.method != method:
        raise Refusal(405, f"This path takes only {method}.", Allow=method)
    address = settings.GOVSITE_PUBLIC_URL or f"{request.scope['scheme']}://{request.headers['host']}"
    if not path["run"]:
        return json_response(await _in_thread(partial(_start, key, agent, await _body(request, Start), address)), 201)
    finish = await _body(request, Finish) if path["finish"] else None
    return json_response(await _in_thread(partial(_visit, key, agent, path["run"], finish, address)))


def _launcher(authorization: str) -> tuple[str, str]:
    """The key's id and its agent."""
    scheme, _, secret = authorization.partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    policy = current_policy()
    key_id = policy.keys.get(key_digest(secret), "")
    key = key_in_force(policy, key_id, timezone.now())
    if key and key.launcher:
        return key_id, key.agent
    if key or secret.startswith(RUN_KEY_PREFIX):
        raise NotPermitted(_NOT_A_LAUNCHER)
    raise key_refusal(presented=bool(secret))


def _start(key: str, agent: str, asked: Start, address: str) -> JsonObject:
    try:
        lifetime = parse_duration(asked.expires)
    except ValueError as error:
        raise Refused(f"expires: {error}.") from None
    options = asked.model_dump(exclude={"expires"})
    run, secret = start_run(agent, launcher=key, launcher_key=key, lifetime=lifetime, **options)
    return report(run, address) | {"key": secret, "mcp_url": f"{address}/mcp"}


def _visit(key: str, agent: str, run_id: str, finish: Finish | None, address: str) -> JsonObject:
    # Ending a standing run sheds its labels, which only a person may do.
    run = run_named(run_id, agent=agent, standing=False)
    if finish:
        try:
            run = finish_run(run.id, actor=key, failure=finish.failure or "")
        except Refused as refusal:
            raise Refusal(409, str(refusal)) from None
    return report(run, address)


async def _body(request: Request, shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json((await read_body(request)).removeprefix(b"\xef\xbb\xbf") or b"{}")
    except ValidationError as error:
        raise Refusal(400, f"The body cannot be used. {problems_in(error)[0]}"[:500]) from None


async def _in_thread(work: Callable[[], T]) -> T:
    def then_disconnect() -> T:
        try:
            return work()
        finally:
            connection.close()

    return await asyncio.to_thread(then_disconnect)
