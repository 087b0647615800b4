"""HTTP requests to one server. Its credentials and cookies go with each, and never to another origin."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version

import httpx2

from gateway.upstreams.http.bearer import Bearer
from gateway.upstreams.http.sockets import Response, Sockets, address_of
from gateway.upstreams.transport import Transmission

MAX_REDIRECTS = 20
_USUAL_HEADERS = {"user-agent": f"govsite/{version('govsite')}", "accept-encoding": "identity"}


class Origin:
    def __init__(self, url: str, headers: Mapping[str, str], bearer: Bearer | None = None) -> None:
        self._url = httpx2.URL(url)
        self._address = address_of(self._url)
        self._headers = _USUAL_HEADERS | {name.lower(): value for name, value in headers.items()}
        if self._url.username or self._url.password:
            pair = f"{self._url.username}:{self._url.password}"
            self._headers["authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        self._bearer = bearer
        self._cookies = httpx2.Cookies()
        self._cookie_header: dict[str, str] = {}
        self.sockets = Sockets(url)
        self.closed = asyncio.Event()

    def move_to(self, location: str, named_in: Response) -> bool:
        """Send all further requests there, unless that is another origin."""
        if (moved := _within_origin(httpx2.URL(str(named_in.url)), location)) is None:
            return False
        self._url, self._address, self._cookie_header = moved, address_of(moved), self._cookies_for(moved)
        return True

    async def request(
        self,
        method: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        *,
        transmission: Transmission | None = None,
        repeat_after_401: bool = True,
        keep_cookies: bool = False,
    ) -> Response:
        """The response, unread, for a `with` block. Header names are in lower case.

        Only two answers make it send again, and both say that nothing was handled: a redirect, and a 401 to a token.
        """
        response = await self._follow_redirects(method, headers, body, transmission, keep_cookies)
        if response.status == 401 and self._bearer and repeat_after_401:
            response.close()
            response = await self._follow_redirects(method, headers, body, transmission, keep_cookies)
        return response

    async def aclose(self) -> None:
        self.closed.set()
        await self.sockets.aclose()

    async def _follow_redirects(
        self, method: str, own: Mapping[str, str], body: bytes, transmission: Transmission | None, keep_cookies: bool
    ) -> Response:
        url, address, cookie_header = self._url, self._address, self._cookie_header
        redirects_left = MAX_REDIRECTS
        while True:
            headers = {**cookie_header, **self._headers, **own}
            if self._bearer:
                headers["authorization"] = await self._bearer.header()
            response = await self.sockets.send(method, address, headers, body, transmission)
            if response.status == 401 and self._bearer:
                self._bearer.reject(headers["authorization"])
            if keep_cookies:
                self._keep_cookies(url, response)
            if not redirects_left or (moved := _redirect_within_origin(method, url, response)) is None:
                return response
            response.close_at_its_end()
            url, address, cookie_header = moved, address_of(moved), self._cookies_for(moved)
            redirects_left -= 1

    def _keep_cookies(self, url: httpx2.URL, response: Response) -> None:
        request = httpx2.Request("GET", url)
        self._cookies.extract_cookies(httpx2.Response(response.status, headers=response.raw_headers, request=request))
        self._cookie_header = self._cookies_for(self._url)

    def _cookies_for(self, url: httpx2.URL) -> dict[str, str]:
        cookie = httpx2.Request("GET", url, cookies=self._cookies).headers.get("cookie")
        return {"cookie": cookie} if cookie else {}


def _redirect_within_origin(method: str, url: httpx2.URL, response: Response) -> httpx2.URL | None:
    """After 301, 302 or 303 a POST may have been handled."""
    followed = (301, 302, 303, 307, 308) if method == "GET" else (307, 308)
    if response.status not in followed or "location" not in response.headers:
        return None
    return _within_origin(url, response.headers["location"])


def _within_origin(url: httpx2.URL, location: str) -> httpx2.URL | None:
    """A move from http to https counts as the same origin."""
    with suppress(httpx2.InvalidURL, ValueError):
        moved = url.join(location)
        here, there = (url.scheme, url.port), (moved.scheme, moved.port)
        same_port = here == there or (here, there) == (("http", None), ("https", None))
        if moved.host == url.host and same_port and moved.userinfo in (b"", url.userinfo):
            return moved
    return None
