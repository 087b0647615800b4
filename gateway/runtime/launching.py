"""A task run whose agent is a Python callable."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal
from asgiref.sync import async_to_sync
from django.conf import settings

from gateway.identity.principals import Principal
from gateway.policy.values import Json, JsonObject, dump, flaw, value_of
from gateway.refusals import Refused
from gateway.registry.address import dashboard_address
from gateway.runtime.calls.requests import Request
from gateway.runtime.gateway import Gateway, open_gateway
from gateway.runtime.runs.reports import report, run_named
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.replies import DECISION_KEY, error_result, text_of

logger = logging.getLogger(__name__)

LAUNCHER = "python"


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What an MCP client would get. A denial is a result too, with text that is meant for the model."""

    raw: JsonObject

    @property
    def text(self) -> str:
        return text_of(self.raw)

    @property
    def value(self) -> Json:
        return value_of(self.raw)

    @property
    def is_error(self) -> bool:
        return bool(self.raw.get("isError"))

    @property
    def decision(self) -> JsonObject:
        decision: JsonObject = self.raw["_meta"][DECISION_KEY]
        return decision


@dataclass(frozen=True, slots=True)
class GovernedTool:
    name: str
    description: str
    input_schema: JsonObject
    output_schema: JsonObject | None
    _send: Callable[[str, JsonObject], Any] = field(repr=False)

    def __call__(self, /, **arguments: Json) -> Any:
        """A `ToolResult`. An async agent awaits it."""
        return self._send(self.name, arguments)


Agent = Callable[[Mapping[str, GovernedTool]], Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    id: str
    state: str
    detail: str
    # The oldest request that waits for a person.
    approval: str | None
    approval_url: str | None
    value: Any


def launch(
    agent_name: str, agent: Agent, *, tools: Collection[str] | None, review: str, title: str, lifetime: float
) -> RunResult:
    own_runs: list[str] = []
    with background_gateway(own_runs) as (gateway, portal):
        run, key = start_run(
            agent_name,
            launcher=LAUNCHER,
            tools=tools,
            review=review,
            title=title,
            lifetime=lifetime,
            worker=gateway.sender.worker,
        )
        own_runs.append(run.id)
        try:
            principal = portal.call(gateway.authenticate, key)
            if principal is None:
                raise Refused(f"The key of run {run.id} expired before its agent could start. Give it longer.")
            value = _Driver(gateway, portal, principal).drive(agent)
        except BaseException as error:
            error.add_note(f"Govsite run: {run.id}")
            _fail(run.id, error)
            raise
        _finish(run.id)
    now = report(run_named(run.id), dashboard_address())
    return RunResult(value=value, **{name: now[name] for name in ("id", "state", "detail", "approval", "approval_url")})


def _finish(run_id: str, failure: str = "") -> None:
    try:
        finish_run(run_id, actor=LAUNCHER, failure=failure)
    except Refused:
        # Its key may have expired, or a person may have ended it. Its state then says so.
        if run_named(run_id).ended_at is None:
            raise


def _fail(run_id: str, error: BaseException) -> None:
    """Its text is left out, as it can hold a secret. The caller must get its own error, come what may."""
    try:
        _finish(run_id, f"Its agent raised {type(error).__name__}.")
    except Exception:
        logger.exception("Run %s could not be marked as failed", run_id)


class _Driver:
    def __init__(self, gateway: Gateway, portal: BlockingPortal, principal: Principal) -> None:
        self._gateway, self._portal, self._principal = gateway, portal, principal
        self._awaited = False

    def drive(self, agent: Agent) -> Any:
        # The listings are the compiled policy's own, so the agent gets copies.
        listings = deepcopy(self._gateway.tools(self._principal))
        value = agent(MappingProxyType({listing["name"]: self._tool(listing) for listing in listings}))
        # Only its value shows that a callable is async, and a coroutine calls nothing until it is awaited.
        self._awaited = inspect.isawaitable(value)
        return async_to_sync(_outcome_of)(value) if self._awaited else value

    def _tool(self, listing: JsonObject) -> GovernedTool:
        schemas = listing["inputSchema"], listing.get("outputSchema")
        return GovernedTool(listing["name"], listing.get("description") or "", *schemas, self._send)

    def _send(self, tool: str, arguments: JsonObject) -> ToolResult | Awaitable[ToolResult]:
        fault = flaw(arguments, depth=settings.GOVSITE_MAX_JSON_DEPTH) or _oversize(arguments)
        # A copy, so that the agent cannot change what was decided on before it is sent.
        start = partial(self._start, tool, {} if fault else deepcopy(arguments), fault)
        return _when_done(start) if self._awaited else start().result()

    def _start(self, tool: str, arguments: JsonObject, fault: str) -> Future[ToolResult]:
        request = Request(principal=self._principal, tool=tool, arguments=arguments, flaw=fault)
        try:
            return self._portal.start_task_soon(self._call, request)
        except RuntimeError:
            raise Refused(f"Run {self._principal.run} has ended, so its tools can no longer be called.") from None

    async def _call(self, request: Request) -> ToolResult:
        reply = await self._gateway.pipeline.call(request)
        if self._gateway.holding.applies_to(request, reply):
            reply = await self._gateway.holding.hold(request, reply)
        if reply.withheld:
            unknown = error_result(f"Unknown tool: {request.tool}")
            return ToolResult(unknown | {"_meta": {DECISION_KEY: {"verdict": reply.verdict}}})
        return ToolResult(deepcopy(reply.tool_result(dashboard_address())))


def _oversize(arguments: JsonObject) -> str:
    too_large = len(dump(arguments).encode()) > settings.GOVSITE_MAX_REQUEST_BYTES
    return "they are larger than GOVSITE_MAX_REQUEST_BYTES allows" if too_large else ""


async def _when_done(start: Callable[[], Future[ToolResult]]) -> ToolResult:
    return await asyncio.wrap_future(start())


async def _outcome_of(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


@contextmanager
def background_gateway(runs: Collection[str]) -> Iterator[tuple[Gateway, BlockingPortal]]:
    """Call the gateway only through the portal. It sends only for `runs`, which the caller may add to."""
    with start_blocking_portal() as portal:
        opened = portal.wrap_async_context_manager(open_gateway(runs))
        gateway = opened.__enter__()
        try:
            yield gateway, portal
        finally:
            # The caller's exception stays in its thread. A KeyboardInterrupt would stop the loop before it has drained.
            opened.__exit__(None, None, None)
