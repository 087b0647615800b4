"""A client for both sides of the comparison. It uses no SDK, since one would hide the fields that it does not know."""

import json
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from urllib.parse import urljoin

import httpx2

HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
_INFO = {"name": "differential", "version": "1"}
_CAPABILITIES = {"roots": {}, "sampling": {}, "elicitation": {}}


def _parsed(text):
    return json.loads(text, parse_float=Decimal)


def _events(response):
    """The data of each server-sent event. `iter_lines` would also split at U+2028."""
    pending = b""
    for chunk in response.iter_bytes():
        *lines, pending = (pending + chunk).split(b"\n")
        yield from filter(None, (line[5:].strip().decode() for line in lines if line.startswith(b"data:")))


class Stdio:
    def __init__(self, process):
        self._process = process

    def send(self, message, headers):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()
        return map(_parsed, self._process.stdout)


class StreamableHttp:
    def __init__(self, http, url):
        self._http, self._url = http, url

    def send(self, message, headers):
        response = self._http.post(self._url, content=json.dumps(message), headers=headers)
        if session := response.headers.get("Mcp-Session-Id"):
            self._http.headers["Mcp-Session-Id"] = session
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            return map(_parsed, _events(response))
        return [_parsed(response.content)] if "id" in message and "method" in message else []


class HttpSse:
    def __init__(self, http, stream):
        self._http, self._events = http, _events(stream)
        self._url = urljoin(str(stream.url), next(self._events))

    def send(self, message, headers):
        self._http.post(self._url, content=json.dumps(message)).raise_for_status()
        return map(_parsed, self._events)


@contextmanager
def over_http(url, **headers):
    headers |= {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with httpx2.Client(headers=headers, timeout=90, verify=False, trust_env=False) as http:
        if url.endswith("/sse"):
            with http.stream("GET", url) as stream:
                yield HttpSse(http, stream)
        else:
            yield StreamableHttp(http, url)


class Client:
    """`greeting` is the server's answer to `initialize` or `server/discover`."""

    def __init__(self, transport, revision, root):
        self._transport, self._revision, self._root, self._ids = transport, revision, root, count(1)
        if revision == STATELESS:
            self.greeting = self.request("server/discover", {})["result"]
            return
        hello = {"protocolVersion": revision, "capabilities": _CAPABILITIES, "clientInfo": _INFO}
        self.greeting = self.request("initialize", hello)["result"]
        self._revision = self.greeting["protocolVersion"]
        self._send({"method": "notifications/initialized"})

    def request(self, method, params, *, progress=False):
        """The `result` or the `error`, and the `progress` that came before it."""
        id, notices = next(self._ids), []
        meta = {"progressToken": "the token"} if progress else {}
        if self._revision == STATELESS:
            envelope = {"protocolVersion": STATELESS, "clientInfo": _INFO, "clientCapabilities": _CAPABILITIES}
            meta |= {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        for message in self._send({"id": id, "method": method, "params": params | ({"_meta": meta} if meta else {})}):
            match message:
                case {"method": "notifications/progress"}:
                    notices.append(message["params"])
                case {"method": "roots/list"}:
                    root = {"uri": self._root.as_uri(), "name": self._root.name}
                    self._send({"id": message["id"], "result": {"roots": [root]}})
                case {"method": _}:
                    assert "id" not in message, f"The server asked for {message['method']}"
                case _:
                    assert message["id"] == id, message
                    return {"progress": notices} | {key: message[key] for key in ("result", "error") if key in message}
        raise AssertionError(f"{method} got no answer")

    def _send(self, message):
        headers = {"MCP-Protocol-Version": self._revision}
        if self._revision == STATELESS:
            params = message["params"]
            headers["Mcp-Method"] = message["method"]
            if name := params.get("name") or params.get("uri"):
                headers["Mcp-Name"] = name
        return self._transport.send({"jsonrpc": "2.0", **message}, headers)
