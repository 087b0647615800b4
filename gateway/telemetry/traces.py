"""Spans of calls and sends, exported over OTLP. This needs the `tracing` extra.

The provider is never made the global one, and no span the current one. The MCP SDK would then record spans of its
own, which quote servers' errors.
"""

import os
from collections.abc import Callable
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import (
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    TraceState,
    set_span_in_context,
)

from gateway.telemetry.events import Call, Event, HttpRequest, Send
from gateway.telemetry.trace_context import TraceContext, current_trace


class Traces:
    def __init__(self, url: str) -> None:
        service = {
            "service.name": os.environ.get("OTEL_SERVICE_NAME") or "govsite",
            "service.version": version("govsite"),
        }
        self._provider = TracerProvider(resource=Resource.create(service), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
        self._tracer = self._provider.get_tracer("govsite")

    def observe(self, event: Event) -> Callable[[float], None] | None:
        if isinstance(event, HttpRequest):
            return None
        parent, is_call = current_trace.get(), isinstance(event, Call)
        kind = SpanKind.SERVER if is_call else SpanKind.CLIENT
        span = self._tracer.start_span(event.method, _context_of(parent, remote=is_call), kind)
        current_trace.set(_trace_of(span) or parent)

        def end(_seconds: float) -> None:
            current_trace.set(parent)
            if span.is_recording():
                _describe(span, event)
            span.end()

        return end

    def close(self) -> None:
        """Blocks while the last spans are sent."""
        self._provider.shutdown()


def _describe(span: Span, event: Call | Send) -> None:
    """The names without `govsite.` are those of OpenTelemetry's conventions for MCP."""
    attributes: dict[str, str | int | None] = {
        "mcp.method.name": event.method,
        "gen_ai.tool.name": event.tool,
        "govsite.seq": event.seq,
        "govsite.action": event.action,
    }
    if isinstance(event, Call):
        attributes |= {"govsite.agent": event.agent, "govsite.verdict": event.verdict}
        attributes |= {"govsite.reason": event.reason, "govsite.rule": event.rule}
    else:
        attributes |= {"govsite.server": event.server, "govsite.status": event.status}
        if event.status not in ("done", "cancelled"):
            attributes["error.type"] = event.status
            span.set_status(StatusCode.ERROR)
    span.update_name(f"{event.method} {event.tool}")
    span.set_attributes({name: value for name, value in attributes.items() if value})


def _context_of(trace: TraceContext | None, *, remote: bool) -> Context:
    if trace is None:
        return Context()
    state = TraceState.from_header([trace.state]) if trace.state else None
    parent = SpanContext(int(trace.trace_id, 16), int(trace.span_id, 16), remote, TraceFlags(trace.flags), state)
    return set_span_in_context(NonRecordingSpan(parent), Context())


def _trace_of(span: Span) -> TraceContext | None:
    own = span.get_span_context()
    if not own.is_valid:
        return None
    return TraceContext(f"{own.trace_id:032x}", f"{own.span_id:016x}", own.trace_flags, own.trace_state.to_header())
