"""W3C trace context, as MCP carries it in `_meta` and HTTP in headers.

An agent writes it and no rule sees it, so only what has the standard's form and size is passed on. Baggage is free
text, and never is.
"""

import re
from contextvars import ContextVar
from typing import NamedTuple

TRACEPARENT = "traceparent"
TRACESTATE = "tracestate"
# The least that the standard asks to be passed on, and the most entries that it allows.
_LONGEST_STATE = 512
_MOST_ENTRIES = 32
# Sampled, and random. The standard has the other bits cleared.
_KNOWN_FLAGS = 0b11

_PARENT = re.compile(r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-[^,]*)?")
_ENTRY = re.compile(r"([a-z0-9][a-z0-9_*/@-]{0,255})=[\x20-\x2b\x2d-\x3c\x3e-\x7e]{1,256}")


class TraceContext(NamedTuple):
    trace_id: str
    span_id: str
    flags: int
    state: str = ""

    def fields(self) -> dict[str, str]:
        """The same for `_meta` as for headers."""
        parent = {TRACEPARENT: f"00-{self.trace_id}-{self.span_id}-{self.flags:02x}"}
        return parent | {TRACESTATE: self.state} if self.state else parent


# The parent of whatever this task sends.
current_trace: ContextVar[TraceContext | None] = ContextVar("current_trace", default=None)


def parse_trace(parent: object, state: object) -> TraceContext | None:
    """None for a malformed parent. A malformed state is dropped alone."""
    if not isinstance(parent, str) or not (match := _PARENT.fullmatch(parent.strip(" \t"))):
        return None
    version, trace_id, span_id, flags, later_fields = match.groups()
    if version == "00" and later_fields:
        return None
    return TraceContext(trace_id, span_id, int(flags, 16) & _KNOWN_FLAGS, _valid_state(state))


def _valid_state(state: object) -> str:
    if not isinstance(state, str) or len(state) > _LONGEST_STATE:
        return ""
    entries = [entry for part in state.split(",") if (entry := part.strip(" \t"))]
    keys = {match[1] for entry in entries if (match := _ENTRY.fullmatch(entry))}
    return ",".join(entries) if len(keys) == len(entries) <= _MOST_ENTRIES else ""
