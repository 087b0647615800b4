"""Turns an error into a fault. Only evidence makes it NotSent or ServerRefused; any doubt is OutcomeUnknown."""

import re

from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR, REQUEST_TIMEOUT

from gateway.upstreams.faults import (
    Disconnected,
    InsufficientScope,
    NotSent,
    OutcomeUnknown,
    ServerRefused,
    Unauthorized,
    UpstreamFault,
)
from gateway.upstreams.http.bearer import NoToken
from gateway.upstreams.oauth.challenge import insufficient_scope
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target
from gateway.upstreams.transport import NOT_JSON_RPC, Transmission, Transport, UnusableReply

MAX_MESSAGE_LENGTH = 4000
SERVERS_PAGE = "/admin/gateway/server/"

# The statuses that turn a request away before it is handled, and what to do about each.
_TURNED_AWAY = {
    **dict.fromkeys((301, 307, 308), "a redirect to another origin is never followed, so give the final URL"),
    401: f"check the credentials in its headers. If it uses OAuth, open it at {SERVERS_PAGE} and choose Connect",
    403: "check the credentials in its headers",
    **dict.fromkeys((404, 405), "check that its URL is an MCP endpoint"),
    413: "the request is too large for it",
    429: "try again later",
}
_TOKEN_TURNED_AWAY = {
    401: f"it rejected the gateway's token. Try again and, if this lasts, have it connected again at {SERVERS_PAGE}",
    403: "the account and scopes that it was connected with do not allow this",
}
_FOR_LISTING = f"Give it a listing_token that works or, if it uses OAuth, open it at {SERVERS_PAGE} and choose Connect"
# What the SDK's client makes up when it gets no reply. A server that is a proxy passes these on as its own.
_NO_ERROR_GIVEN = "Server returned an error response"
_BROKEN_OFF = ("SSE stream", "Connection closed")
_GAVE_UP_WAITING = re.compile("timed out|timeout", re.IGNORECASE)


def about(target: Target, predicate: str) -> str:
    """A redacted sentence about a server."""
    message: str = redact(f"Server {target.name} {predicate}", target.hidden)
    return message[:MAX_MESSAGE_LENGTH]


def diagnose(error: BaseException, transmission: Transmission, transport: Transport) -> UpstreamFault:
    error, target, status = innermost(error), transport.target, transmission.status
    if isinstance(error, UpstreamFault):
        return error
    if _lost_session(error, transmission):
        return Disconnected(about(target, "lost its session"))
    # A token is also needed to repeat a request that was turned away.
    if isinstance(error.__cause__, NoToken) and (not transmission.sent or status in _TURNED_AWAY):
        return NotSent(about(target, str(error.__cause__)))
    lacking = insufficient_scope(transmission.challenge, target.hidden) if status == 403 else None
    if target.grant and status in (401, 403):
        refusal = f"answered HTTP {status} to this person's own credential{f': {lacking}' if lacking else ''}"
        message = about(target, f"{refusal}. If this lasts, ask them to connect it again at {target.connect_at}")
        return InsufficientScope(message, lacking.scope) if lacking else NotSent(message)
    if target.lists_only and status == 401 and not target.bearer:
        return Unauthorized(about(target, f"answered HTTP 401 when asked for its tools. {_FOR_LISTING}"))
    if lacking:
        cure = (
            f"connect it again with that scope, at {SERVERS_PAGE}" if target.bearer else "give it a token that has it"
        )
        return InsufficientScope(about(target, f"answered HTTP 403: {lacking}. An admin must {cure}"), lacking.scope)
    if target.bearer and status in _TOKEN_TURNED_AWAY:
        return NotSent(about(target, f"answered HTTP {status}: {_TOKEN_TURNED_AWAY[status]}"))
    if status in _TURNED_AWAY:
        fault = Unauthorized if status == 401 else NotSent
        return fault(about(target, f"answered HTTP {status}: {_TURNED_AWAY[status]}"))
    if isinstance(error, MCPError) and _is_servers_own(error):
        return ServerRefused(about(target, f"answered with error {error.code}: {error.message}"), error.code)
    message = about(target, _symptom(error, transmission, transport))
    if transmission.sent:
        return OutcomeUnknown(message)
    return Disconnected(message) if isinstance(error, ConnectionClosedError) else NotSent(message)


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _lost_session(error: BaseException, transmission: Transmission) -> bool:
    # The specification says 404. Servers modelled on the TypeScript SDK's examples say 400.
    status = transmission.status
    return transmission.in_session and (status == 404 or (status == 400 and "session" in str(error).lower()))


def _is_servers_own(error: MCPError) -> bool:
    """The subclasses are made on this side. So is a parse error, for a child's line that could not be used."""
    return (
        type(error) is MCPError
        and error.code != PARSE_ERROR
        and error.message != _NO_ERROR_GIVEN
        and not (error.code == CONNECTION_CLOSED and error.message.startswith(_BROKEN_OFF))
        and not (error.code == REQUEST_TIMEOUT and _GAVE_UP_WAITING.search(error.message))
    )


def _symptom(error: BaseException, transmission: Transmission, transport: Transport) -> str:
    if isinstance(error, UnusableReply):
        return error.message
    if isinstance(error, TimeoutError):
        return f"did not answer within its timeout of {transport.target.timeout:g} s"
    if isinstance(error, ConnectionClosedError):
        if error.__cause__ is None:
            return transport.reason() + transport.last_words()
        return f"{'broke the connection' if transmission.sent else 'cannot be reached'}: {_name(error.__cause__)}"
    if not isinstance(error, MCPError):
        verb = "used" if transmission.sent else "started" if transport.target.command else "reached"
        return f"cannot be {verb}: {_name(error)}"
    if transmission.status not in (None, 200):
        return f"answered HTTP {transmission.status}"
    if error.message == transport.too_large:
        return transport.too_large
    # The parser's own message quotes a shortened reply, in which redaction could miss part of a secret.
    return NOT_JSON_RPC if error.code == PARSE_ERROR else f"failed: {error.message}"


def _name(error: BaseException) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
