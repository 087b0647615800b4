"""The ways a request to a server fails. The class says whether it may have run; the message holds no secret."""


class UpstreamFault(Exception):
    """A request to a server gave no result."""


class NotSent(UpstreamFault):
    """The server certainly did not handle the request."""


class PinMismatch(NotSent):
    """The server no longer offers the definition that the call was decided on."""


class FileDrift(NotSent):
    """One of the server's pinned files is not as it was pinned."""


class Unauthorized(NotSent):
    """The server answered 401, and has not been connected by OAuth."""


class InsufficientScope(NotSent):
    """The server answered 403, as the token lacks a scope. `scope` is empty if it did not say which."""

    def __init__(self, message: str, scope: str) -> None:
        super().__init__(message)
        self.scope = scope


class ServerRefused(UpstreamFault):
    """The server answered with a JSON-RPC error."""

    def __init__(self, message: str, code: int = -32603) -> None:
        super().__init__(message)
        self.code = code


class OutcomeUnknown(UpstreamFault):
    """The request was sent and may have run, so it must not be sent again."""


class Disconnected(NotSent):
    """The connection was gone before the request left, so a new one may carry it."""
