"""The observers that the settings ask for. Each library is imported only if it is wanted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from django.conf import settings

from gateway.telemetry.access import access_lines
from gateway.telemetry.events import Observer, observers

if TYPE_CHECKING:
    from gateway.telemetry.metrics import Metrics


@asynccontextmanager
async def observing() -> AsyncIterator["Metrics | None"]:
    async with AsyncExitStack() as stack:

        def add(observer: Observer) -> None:
            observers.append(observer)
            stack.callback(observers.remove, observer)

        metrics = None
        if settings.GOVSITE_METRICS_TOKEN:
            from gateway.telemetry.metrics import Metrics

            add((metrics := Metrics()).observe)
        if settings.GOVSITE_OTLP_URL:
            from gateway.telemetry.traces import Traces

            traces = Traces(settings.GOVSITE_OTLP_URL)
            stack.push_async_callback(asyncio.to_thread, traces.close)
            add(traces.observe)
        if settings.GOVSITE_LOG_FORMAT == "json":
            add(access_lines)
        yield metrics
