"""aiohttp as the SDK client's HTTP transport. The default one spends more time on a request than all the rest."""

import asyncio
import selectors
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx2
from aiohttp.connector import Connection
from aiohttp.typedefs import LooseHeaders
from yarl import URL

# Under the 5 s after which Node and uvicorn hang up: a call that crossed with that would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4.0
# A request's extension: it is called with the socket just before anything is written, and can raise to prevent that.
ON_SOCKET = "govsite.on_socket"
# Another: the response to give, with nothing sent.
ANSWER = "govsite.answer"
_LONGEST_HEADER = 65536
# Unlike the default, these need no descriptor of their own.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

_on_socket: ContextVar[Callable[[asyncio.Transport], None] | None] = ContextVar(ON_SOCKET)


class Sockets(httpx2.AsyncBaseTransport):
    """It only moves bytes. Redirects, cookies and credentials stay with the httpx client."""

    def __init__(self, url: str) -> None:
        self._proxies = _proxies_for(httpx2.URL(url))
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_LONGEST_HEADER,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        answer: httpx2.Response | None = request.extensions.get(ANSWER)
        if answer:
            return answer
        seconds = request.extensions["timeout"]
        response = await self.send(
            request.method,
            address_of(request.url),
            request.headers.multi_items(),
            request.read(),
            aiohttp.ClientTimeout(connect=seconds["connect"], sock_read=seconds["read"]),
            request.extensions.get(ON_SOCKET),
        )
        return for_httpx(response)

    async def send(
        self,
        method: str,
        url: URL,
        headers: LooseHeaders,
        body: bytes,
        timeout: aiohttp.ClientTimeout,
        on_socket: Callable[[asyncio.Transport], None] | None,
    ) -> aiohttp.ClientResponse:
        proxy, tls = self._proxies.get(url.scheme), _tls_context() if url.scheme == "https" else True
        if proxy and not proxy.lower().startswith(("http://", "https://")):
            raise httpx2.ProxyError(f"{url.scheme.upper()}_PROXY or ALL_PROXY names a proxy that is not an HTTP proxy")
        token = _on_socket.set(on_socket)
        try:
            with as_httpx_errors():
                return await self._session.request(
                    method,
                    url,
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                    timeout=timeout,
                    proxy=proxy,
                    ssl=tls,
                )
        finally:
            _on_socket.reset(token)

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
        if (on_socket := _on_socket.get()) and connection.transport:
            try:
                on_socket(connection.transport)
            except BaseException:
                connection.close()
                raise
        elif on_socket:
            raise aiohttp.ServerDisconnectedError
        return connection


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with as_httpx_errors():
            while chunk := await self._response.content.readany():
                yield chunk

    async def aclose(self) -> None:
        """The socket is kept for the next request only if the body was read to its end."""
        self._response.close()


def address_of(url: httpx2.URL) -> URL:
    """Without its user and password, which httpx has made into a header."""
    if url.scheme not in ("http", "https"):
        raise httpx2.UnsupportedProtocol("its URL must start with http:// or https://")
    return URL(str(url), encoded=True).with_user(None)


def for_httpx(response: aiohttp.ClientResponse) -> httpx2.Response:
    """aiohttp has undone any compression, a piece at a time, so that size limits count what is held in memory."""
    headers = [(name, value) for name, value in response.raw_headers if name.lower() != b"content-encoding"]
    return httpx2.Response(response.status, headers=headers, stream=_Body(response))


def is_open(socket: asyncio.Transport) -> bool:
    """An idle socket is readable once the server has closed it. A busy one may look closed, which is the safe side."""
    if socket.is_closing() or (handle := socket.get_extra_info("socket")) is None or handle.fileno() < 0:
        return False
    with _Selector() as selector:
        selector.register(handle.fileno(), selectors.EVENT_READ)
        return not selector.select(0)


@contextmanager
def as_httpx_errors() -> Iterator[None]:
    """The SDK survives only these. aiohttp's own messages can quote the URL, which may hold a secret."""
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
