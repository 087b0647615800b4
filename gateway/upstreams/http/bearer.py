"""A server's OAuth access token, as one process holds it."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx2

# Enough for several refreshes. Older tokens no longer work.
_REMEMBERED_SECRETS = 12


class NoToken(httpx2.TransportError):
    """Nothing was sent, for want of a token. Its text follows the server's name."""


@dataclass(frozen=True, slots=True)
class Access:
    header: str = field(repr=False)
    keep_until: float
    # All that the server or its provider knows, and must not repeat.
    secrets: tuple[str, ...] = field(repr=False)


@dataclass(slots=True)
class Bearer:
    """Equal to another of the same grant. Use it from one event loop."""

    grant: str
    # It blocks, and is given the header that the server last rejected.
    fetch: Callable[[str], Access] = field(compare=False, repr=False)
    secrets: tuple[str, ...] = field(default=(), init=False, compare=False, repr=False)
    _access: Access | None = field(default=None, init=False, compare=False, repr=False)
    _rejected: str = field(default="", init=False, compare=False, repr=False)
    _fetching: asyncio.Task[Access] | None = field(default=None, init=False, compare=False, repr=False)

    async def header(self) -> str:
        """The value of `Authorization`. Raises `NoToken`."""
        if self._access and time.time() < self._access.keep_until:
            return self._access.header
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch(), context=contextvars.Context())
            # Every caller may have given up by the time it fails.
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        return (await asyncio.shield(self._fetching)).header

    def reject(self, header: str) -> None:
        """The server has answered 401 to a request with this header."""
        if self._access and self._access.header == header:
            self._access, self._rejected = None, header

    async def _fetch(self) -> Access:
        access = await asyncio.to_thread(self.fetch, self._rejected)
        self._access, self._rejected = access, ""
        self.secrets = tuple(dict.fromkeys((*access.secrets, *self.secrets)))[:_REMEMBERED_SECRETS]
        return access
