"""The sockets to one server, on aiohttp. httpx would spend more time on a request than all the rest."""

import asyncio
import select
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx2
from aiohttp.connector import Connection
from yarl import URL

from gateway.upstreams.transport import Transmission

# Under the 5 s after which Node and uvicorn hang up: a call that crossed with that would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4.0
CONNECT_SECONDS = 5.0
# All else is bounded by the deadline of the caller.
_TIMEOUT = aiohttp.ClientTimeout(connect=CONNECT_SECONDS)
_LONGEST_HEADER = 65536

# aiohttp hands its connector nothing of the caller's.
_sending: ContextVar[Transmission | None] = ContextVar("sending")


class Sockets:
    """It only moves bytes. Redirects, cookies and credentials are left to `Origin`."""

    def __init__(self, url: str) -> None:
        self._proxies = _proxies_for(httpx2.URL(url))
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_LONGEST_HEADER,
        )
        self._answered: set[asyncio.Transport] = set()

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, transmission: Transmission | None
    ) -> aiohttp.ClientResponse:
        """aiohttp never repeats a POST. The transmission is marked as sent before the first byte is written."""
        if self._session.closed:
            raise httpx2.ConnectError("the gateway has closed the connection")
        proxy, tls = self._proxies.get(url.scheme), _tls_context() if url.scheme == "https" else True
        if proxy and not proxy.lower().startswith(("http://", "https://")):
            raise httpx2.ProxyError(f"{url.scheme.upper()}_PROXY or ALL_PROXY names a proxy that is not an HTTP proxy")
        token = _sending.set(transmission)
        try:
            with as_httpx_errors():
                response = await self._session.request(
                    method,
                    url,
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                    timeout=_TIMEOUT,
                    proxy=proxy,
                    ssl=tls,
                )
        finally:
            _sending.reset(token)
        if transmission:
            transmission.status = response.status
            if response.status == 403:
                transmission.challenge = ", ".join(response.headers.getall("www-authenticate", ()))
            if transmission.socket and transmission.socket not in self._answered:
                self._answered = {transmission.socket, *(each for each in self._answered if not each.is_closing())}
        return response

    def any_survives(self) -> bool:
        """Of the sockets on which a request has been answered."""
        return any(map(is_open, self._answered))

    async def aclose(self) -> None:
        await self._session.close()


class _Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._used: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **options: Any) -> Connection:
        connection = await super().connect(*args, **options)
        # The event loop may not have noticed yet that the server has hung up. Writing would leave the outcome unknown.
        while connection.protocol in self._used and not (connection.transport and is_open(connection.transport)):
            connection.close()
            connection = await super().connect(*args, **options)
        self._used.add(connection.protocol)
        connection.add_callback(partial(_drop_unsent, connection.transport))
        if transmission := _sending.get():
            if connection.transport is None:
                raise aiohttp.ServerDisconnectedError
            transmission.sent, transmission.socket, transmission.status = True, connection.transport, None
        return connection


def _drop_unsent(socket: asyncio.Transport | None) -> None:
    """As a request ends. Merely closed, its socket would stay open until the server had read it all."""
    if socket and socket.get_write_buffer_size():
        socket.abort()


def address_of(url: httpx2.URL) -> URL:
    """Without its user and password, which travel as a header."""
    if url.scheme not in ("http", "https"):
        raise httpx2.UnsupportedProtocol("its URL must start with http:// or https://")
    return URL(str(url), encoded=True).with_user(None)


def is_open(socket: asyncio.Transport) -> bool:
    """An idle socket is readable once the server has closed it. A busy one may look closed, which is the safe side."""
    if socket.is_closing() or (handle := socket.get_extra_info("socket")) is None or handle.fileno() < 0:
        return False
    (poll := select.poll()).register(handle.fileno(), select.POLLIN)
    return not poll.poll(0)


@contextmanager
def as_httpx_errors() -> Iterator[None]:
    """One family of errors, each in plain words. aiohttp's own messages can quote the URL, which may hold a secret."""
    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        raise httpx2.ConnectError(str(error.certificate_error)) from None
    except aiohttp.ClientProxyConnectionError as error:
        raise httpx2.ProxyError(f"the proxy is down: {error.os_error}") from None
    except aiohttp.ClientHttpProxyError as error:
        raise httpx2.ProxyError(f"the proxy answered HTTP {error.status}") from None
    except aiohttp.ClientConnectorError as error:
        raise httpx2.ConnectError(str(error.os_error)) from None
    except TimeoutError:
        raise httpx2.TimeoutException("it was silent for too long") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
        raise httpx2.TransportError(type(error).__name__) from None


def _proxies_for(url: httpx2.URL) -> dict[str, str]:
    """By scheme, from HTTPS_PROXY and its kin. aiohttp would read them again, in a thread, for each request."""
    # NO_PROXY has an IPv6 address without its brackets.
    if any(map(urllib.request.proxy_bypass, (url.netloc.decode(), f"{url.host}:{url.port or ''}"))):
        return {}
    given = urllib.request.getproxies()
    proxies = {scheme: proxy for scheme in ("http", "https") if (proxy := given.get(scheme) or given.get("all"))}
    return {scheme: proxy if "://" in proxy else f"http://{proxy}" for scheme, proxy in proxies.items()}


@cache
def _tls_context() -> ssl.SSLContext:
    """Shared, because loading certificates blocks the event loop."""
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise httpx2.ConnectError(f"SSL_CERT_FILE does not name a file of PEM certificates: {error.strerror}") from None
