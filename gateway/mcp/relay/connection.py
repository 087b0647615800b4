"""The relay's connection to the gateway. A message is sent once, and a fault says whether it may have run."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress

import httpx2

from gateway.policy.values import JsonObject

DEFAULT_URL = "http://127.0.0.1:8000"
INTERNAL_ERROR = -32603

# The gateway writes to a stream of notices every 15 s, so one that is silent for longer is dead.
_STREAM_TIMEOUT = httpx2.Timeout(None, connect=10, read=60)
_MAY_HAVE_RUN = "The request may have run; do not repeat a write until you have checked the gateway's audit log."
_REMEDIES = {
    401: "GOVSITE_KEY is wrong, expired or revoked. Make a new key with `govsite keys create AGENT`.",
    403: "Check that GOVSITE_URL is the gateway's public address, and that no proxy in front of it blocks this client.",
    413: "Send less, or raise GOVSITE_MAX_REQUEST_BYTES on the gateway and the limit of any proxy in front of it.",
    421: "It does not answer to this host name. Correct GOVSITE_URL, or set GOVSITE_PUBLIC_URL on the gateway.",
}


class RelayError(Exception):
    """Becomes the JSON-RPC error that answers a request."""

    # Of the HTTP response that refused it, if one did.
    status = 0

    def __init__(self, message: str, code: int = INTERNAL_ERROR, data: object = None) -> None:
        super().__init__(message)
        self.body = {"code": code, "message": message} | ({} if data is None else {"data": data})


def hide_key(text: str, key: str) -> str:
    return text.replace(key, "[key]")


class GatewayConnection:
    def __init__(self, address: str, key: str) -> None:
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("Set GOVSITE_KEY to an agent's key. `govsite keys create AGENT` makes one.")
        self._url, self._key = _endpoint(address), key
        self._session: dict[str, str] = {}
        secure = self._url.scheme == "https"
        self._client = httpx2.AsyncClient(
            headers={
                "Authorization": f"Bearer {key}",
                "Accept": "application/json, text/event-stream",
                "Content-Type": "application/json",
            },
            # How long a call may take is for the gateway and the client to say.
            timeout=httpx2.Timeout(None, connect=10),
            # Idle connections go before uvicorn closes them, at 5 s: a request lost in that race cannot be retried.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            # Over plain HTTP, a proxy named in the environment could read the key.
            trust_env=secure,
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def post(
        self, body: bytes, headers: dict[str, str], *, answered: bool, is_stream: bool = False
    ) -> AsyncGenerator[tuple[str, JsonObject]]:
        """Each message of the reply, as sent and as parsed. If one is due, it ends with the answer or raises."""
        done, timeout = False, _STREAM_TIMEOUT if is_stream else self._client.timeout
        try:
            async with self._client.stream(
                "POST", self._url, content=body, headers=headers, timeout=timeout
            ) as response:
                await self._check(response)
                if session := response.headers.get("mcp-session-id"):
                    self._session = {"Mcp-Session-Id": session}
                if not answered:
                    return
                async for text in _texts(response):
                    if not done:
                        text = hide_key(text, self._key)
                        message = self._message(text)
                        done = "method" not in message
                        yield text, message
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._fault(
                f"cannot be reached ({str(error) or type(error).__name__}), so nothing was sent. "
                "Start it with `govsite serve`, or correct GOVSITE_URL."
            ) from None
        except httpx2.RequestError:
            if not done:
                raise self._fault(f"dropped the connection. {_MAY_HAVE_RUN}") from None
        if not done:
            raise self._fault(f"ended its reply without an answer. {_MAY_HAVE_RUN}")

    async def listen(self, headers: dict[str, str]) -> AsyncGenerator[tuple[str, str]]:
        """The id and the message of each event of a GET, until its connection ends. Either may be empty."""
        headers = headers | self._session | {"Accept": "text/event-stream"}
        with suppress(httpx2.RequestError, httpx2.SSEError):
            async with self._client.stream("GET", self._url, headers=headers, timeout=_STREAM_TIMEOUT) as response:
                await self._check(response)
                async for event in httpx2.EventSource(response):
                    yield event.id, hide_key(event.data, self._key) if _json_rpc(event.data) else ""

    async def _check(self, response: httpx2.Response) -> None:
        if not response.is_success:
            await response.aread()
            error = self._refusal(response)
            error.status = response.status_code
            raise error

    def _message(self, text: str) -> JsonObject:
        message = _json_rpc(text)
        if message is None:
            raise self._fault(f"sent a reply that is not JSON-RPC. Check GOVSITE_URL. {_MAY_HAVE_RUN}")
        if message.get("id") is None and (error := _error_in(message)):
            raise error
        return message

    def _refusal(self, response: httpx2.Response) -> RelayError:
        status, text = response.status_code, hide_key(response.text, self._key)
        if status not in _REMEDIES and (error := _error_in(_json_rpc(text) or {})):
            return error
        if status >= 500:
            return self._fault(f"failed with HTTP {status}. {_MAY_HAVE_RUN}")
        remedy = _REMEDIES.get(status, "Check that GOVSITE_URL is the gateway's own address.")
        said = f" It said: {text.strip()[:300]!r}" if status in _REMEDIES and text.strip() else ""
        return self._fault(f"refused the request with HTTP {status}, so nothing ran. {remedy}{said}")

    def _fault(self, what: str) -> RelayError:
        return RelayError(hide_key(f"The gateway at {self._url} {what}", self._key))


def _endpoint(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(address)
        plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and plain and 0 <= (url.port or 0) < 2**16:
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/mcp") + "/mcp")
    raise ValueError(f"Set GOVSITE_URL to the gateway's address, such as {DEFAULT_URL}, with no password or query.")


async def _texts(response: httpx2.Response) -> AsyncGenerator[str]:
    if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        # The gateway bounds results by a setting of its own.
        async for event in httpx2.EventSource(response, max_event_size=None):
            if event.event == "message" and event.data:
                yield event.data
    elif await response.aread():
        yield response.text


def _json_rpc(text: str) -> JsonObject | None:
    with suppress(ValueError, RecursionError):
        message = json.loads(text)
        if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
            return message
    return None


def _error_in(message: JsonObject) -> RelayError | None:
    """The gateway's own error. It has no id if the request could not be read, and the client needs one."""
    match message.get("error"):
        case {"code": int(code), "message": str(text), **rest}:
            return RelayError(text, code, rest.get("data"))
    return None
