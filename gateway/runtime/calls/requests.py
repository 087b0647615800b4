"""A call as any entrance hands it to the pipeline."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.conf import settings
from django.utils import timezone

from gateway.costs.records import Record
from gateway.identity.principals import Principal
from gateway.policy.hooks.arguments import as_decided
from gateway.policy.values import Json, JsonObject, digest_any_size
from gateway.telemetry.trace_context import TraceContext
from gateway.upstreams.progress import Progress


def _now() -> datetime:
    """Looked up at each call, so that arrival is read from the same clock as the log's time."""
    return timezone.now()


@dataclass(frozen=True, slots=True, kw_only=True)
class Hook:
    """A client's own words for a tool that it is about to run, or has run."""

    client: str
    tool: str
    sent: JsonObject
    cwd: str = ""
    # The same before the use and after it. Some clients give none.
    id: str = ""
    takes_edits: bool = False

    @property
    def arguments(self) -> JsonObject:
        return as_decided(self.client, self.tool, self.sent, self.cwd)

    def use(self, principal: Principal, arguments: JsonObject) -> str:
        """What links a report to the call that was let through, which had these arguments."""
        return digest_any_size([principal.key, principal.run, self.client, self.tool, self.id or arguments])


class Request(Record, frozen=True, kw_only=True):
    principal: Principal
    tool: str
    arguments: JsonObject
    # The MCP method of a request for resources or prompts. Empty for a tool call.
    method: str = ""
    # Why the arguments that were sent cannot be held as JSON. `arguments` is then empty, and the call is denied.
    flaw: str = ""
    # The seconds that the caller gives the decision.
    patience: float | None = None
    arrived: datetime = msgspec.field(default_factory=_now)
    progress: Progress | None = None
    # Whether the caller has hung up, and so will not hear an outcome.
    gone: Callable[[], Awaitable[bool]] | None = None
    # Done once the caller no longer wants the answer.
    cancelled: asyncio.Future[None] | None = None
    # What its entrance knows it by, such as a JSON-RPC id.
    id: Json = None
    trace: TraceContext | None = None
    # There if the client is to run the tool itself.
    hook: Hook | None = None


def decision_seconds(patience: float | None) -> float:
    """A caller can shorten the limit, and never extend it."""
    limit: float = settings.GOVSITE_DECISION_SECONDS
    return limit if patience is None or math.isnan(patience) else min(patience, limit)


def deadline_of(request: Request) -> float:
    return time.monotonic() + decision_seconds(request.patience)
