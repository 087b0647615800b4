"""What an orchestrator and Prometheus ask of a serving process."""

import asyncio
import hmac
from functools import partial

from django.conf import settings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from gateway.audit.writer import LogUnavailable
from gateway.runtime.gateway import Gateway
from gateway.runtime.jobs.gauges import read_gauges
from gateway.telemetry.readings import Reading, single
from govsite.lifespan import health

# Half of Prometheus's default time-out, so that a database that hangs is reported and does not lose the scrape.
DATABASE_SECONDS = 5


async def live(scope: Scope, receive: Receive, send: Send) -> None:
    """It asks nothing of the database, since a restart would not bring that back."""
    await PlainTextResponse("ok\n")(scope, receive, send)


async def ready(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["state"]["gateway"].pipeline.draining:
        await PlainTextResponse("The gateway is stopping.\n", 503)(scope, receive, send)
    else:
        await health(scope, receive, send)


async def metrics(scope: Scope, receive: Receive, send: Send) -> None:
    await (await _scrape(Request(scope)))(scope, receive, send)


async def _scrape(request: Request) -> Response:
    if (counts := request.state.metrics) is None:
        return PlainTextResponse("Metrics are off. Set GOVSITE_METRICS_TOKEN to serve them.\n", 404)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(token.strip().encode(), settings.GOVSITE_METRICS_TOKEN.encode())
    if scheme.lower() != "bearer" or not matches:
        challenge = {"WWW-Authenticate": 'Bearer realm="govsite metrics"'}
        return PlainTextResponse("Send GOVSITE_METRICS_TOKEN as 'Authorization: Bearer TOKEN'.\n", 401, challenge)
    page = await asyncio.to_thread(counts.page, await _readings(request.state.gateway))
    return Response(page, headers={"Content-Type": counts.content_type, "Cache-Control": "no-store"})


async def _readings(gateway: Gateway) -> list[Reading]:
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            readings = await gateway.store.read(partial(read_gauges, gateway.policy))
    except (LogUnavailable, TimeoutError):
        readings = []
    return [single("database_up", "Whether this process can read the database.", bool(readings)), *readings]
