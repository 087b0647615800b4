"""The sockets to one server, on aiohttp's connector and parser.

Its session is left out: `Origin` does that job, and it would cost a seventh of a whole call. httpx would cost more than
all the rest.
"""

import asyncio
import select
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from http import HTTPStatus
from typing import Self
from weakref import WeakSet

import aiohttp
import httpx2
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from yarl import URL

from gateway.upstreams.transport import Transmission

# Under the 5 s after which Node and uvicorn hang up: a call that crossed with that would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4.0
CONNECT_SECONDS = 5.0
# All else is bounded by the deadline of the caller.
_TIMEOUT = aiohttp.ClientTimeout(connect=CONNECT_SECONDS)
_LONGEST_HEADER = 65536
# A stream's end follows its reply. Closing before it would cost a new connection for every call.
STREAM_END_SECONDS = 0.1
# Only Linux tells a hang-up from a reply. Elsewhere a busy socket may look closed, which is the safe side.
_HUNG_UP: int = getattr(select, "POLLRDHUP", select.POLLIN)


class Response:
    """One whose body is still to be read. Its socket is freed once that has all arrived, or its `with` block ends."""

    def __init__(self, url: URL, head: RawResponseMessage, body: aiohttp.StreamReader, connection: Connection) -> None:
        self.url, self.status, self.headers, self.raw_headers = url, head.code, head.headers, head.raw_headers
        self._body, self._connection = body, connection
        body.on_eof(connection.release)

    @property
    def has_arrived(self) -> bool:
        return self._body.is_eof()

    async def read_some(self) -> bytes:
        """Empty at the end."""
        try:
            return await self._body.readany()
        except Exception:
            with as_httpx_errors():
                raise

    def close(self) -> None:
        if not self._body.is_eof():
            self._body.set_exception(aiohttp.ClientConnectionError())
            self._connection.close()

    def close_at_its_end(self) -> None:
        if not self._body.is_eof():
            asyncio.get_running_loop().call_later(STREAM_END_SECONDS, self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.close()
        else:
            self.close_at_its_end()


class Sockets:
    """It only moves bytes. Redirects, cookies and credentials are left to `Origin`."""

    def __init__(self, url: str) -> None:
        self._proxies = _proxies_for(httpx2.URL(url))
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS)
        self._route: aiohttp.ClientRequest | None = None
        self._used: WeakSet[object] = WeakSet()
        self._arriving: WeakSet[Response] = WeakSet()
        self._answered: set[asyncio.Transport] = set()
        self._busy: set[asyncio.Transport | None] = set()

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, transmission: Transmission | None
    ) -> Response:
        """Once. The transmission is marked as sent before the first byte is written."""
        if self._connector.closed:
            raise httpx2.ConnectError("the gateway has closed the connection")
        try:
            route = self._route_to(url)
            connection = await self._connect(route)
            try:
                response = await _exchange(connection, route, method, headers, body, transmission)
            except BaseException:
                connection.close()
                raise
        except Exception:
            with as_httpx_errors():
                raise
        if not response.has_arrived:
            self._arriving.add(response)
        if transmission:
            transmission.status = response.status
            if response.status == 403:
                transmission.challenge = ", ".join(response.headers.getall("www-authenticate", ()))
            if transmission.socket and transmission.socket not in self._answered:
                self._answered = {transmission.socket, *(each for each in self._answered if not each.is_closing())}
        return response

    def any_survives(self) -> bool:
        """Of the sockets on which a request has been answered."""
        return any(is_open(each, busy=each in self._busy) for each in self._answered)

    async def aclose(self) -> None:
        # Closing only its socket would leave a response's reader waiting.
        for response in self._arriving:
            response.close()
        await self._connector.close()

    def _route_to(self, url: URL) -> aiohttp.ClientRequest:
        """The connector learns from a request where to connect, and adds to it what a proxy must be told."""
        if self._route is None or self._route.original_url is not url:
            proxy, tls = self._proxies.get(url.scheme), _tls_context() if url.scheme == "https" else True
            if proxy and not proxy.lower().startswith(("http://", "https://")):
                variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
                raise httpx2.ProxyError(f"{variables} names a proxy that is not an HTTP proxy")
            self._route = aiohttp.ClientRequest("GET", url, proxy=URL(proxy) if proxy else None, ssl=tls)
        return self._route

    async def _connect(self, route: aiohttp.ClientRequest) -> Connection:
        connection = await self._connector.connect(route, [], _TIMEOUT)
        # The event loop may not have noticed yet that the server has hung up. Writing would leave the outcome unknown.
        while connection.protocol in self._used and not (connection.transport and is_open(connection.transport)):
            connection.close()
            connection = await self._connector.connect(route, [], _TIMEOUT)
        self._used.add(connection.protocol)
        self._busy.add(connection.transport)
        connection.add_callback(partial(self._request_ended, connection.transport))
        return connection

    def _request_ended(self, socket: asyncio.Transport | None) -> None:
        self._busy.discard(socket)
        # Merely closed, it would stay open until the server had read it all.
        if socket and socket.get_write_buffer_size():
            socket.abort()


async def _exchange(
    connection: Connection,
    route: aiohttp.ClientRequest,
    method: str,
    headers: Mapping[str, str],
    body: bytes,
    transmission: Transmission | None,
) -> Response:
    if (protocol := connection.protocol) is None or connection.transport is None:
        raise aiohttp.ServerDisconnectedError
    protocol.set_response_params(read_until_eof=True, max_field_size=_LONGEST_HEADER)
    (fields := route.headers.copy()).update(headers)
    # Whatever the server's own headers say, or its next request could begin inside this one's body.
    fields.popall("transfer-encoding", None)
    fields["content-length"] = str(len(body))
    if method == "GET":
        del fields["content-length"]
    target = str(route.url) if route.proxy and not route.is_ssl() else route.url.raw_path_qs
    writer = StreamWriter(protocol, route.loop)
    # This checks them, and keeps them to go out with the body.
    await writer.write_headers(f"{method} {target} HTTP/1.1", fields)
    if transmission:
        transmission.sent, transmission.socket, transmission.status = True, connection.transport, None
    # A server may answer before it has read it all.
    await writer.write(body, drain=False)
    while True:
        head, content = await protocol.read()
        if head.code >= 200 or head.code == HTTPStatus.SWITCHING_PROTOCOLS:
            return Response(route.url, head, content, connection)


def address_of(url: httpx2.URL) -> URL:
    """Without its user and password, which travel as a header."""
    if url.scheme not in ("http", "https"):
        raise httpx2.UnsupportedProtocol("its URL must start with http:// or https://")
    return URL(str(url), encoded=True).with_user(None)


def is_open(socket: asyncio.Transport, *, busy: bool = False) -> bool:
    """An idle socket is readable once the server has closed it. A busy one is also when its reply has come."""
    if socket.is_closing() or (handle := socket.get_extra_info("socket")) is None or handle.fileno() < 0:
        return False
    # While reading is paused, a hang-up can be stuck behind the rest of the reply.
    (poll := select.poll()).register(handle.fileno(), _HUNG_UP if busy and socket.is_reading() else select.POLLIN)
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
