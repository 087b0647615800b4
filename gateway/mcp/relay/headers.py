"""The headers that Streamable HTTP wants beside a message, and that a stdio client knows nothing of."""

import base64
import re
from collections.abc import Iterator

from gateway.policy.values import Json, JsonObject

_VERSION = ("params", "_meta", "io.modelcontextprotocol/protocolVersion")
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_HEADER_MISMATCH = -32020
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def is_modern(message: JsonObject) -> bool:
    """From revision 2026-07-28, each request states its version and there is no handshake."""
    return isinstance(at(message, *_VERSION), str)


class Routing:
    """What the messages so far have shown: the revision in use, and the arguments that each tool wants mirrored."""

    def __init__(self) -> None:
        self._version: str | None = None
        self._mirrored: dict[str, dict[str, tuple[str, ...]]] = {}

    def lacks_schema_for(self, message: JsonObject) -> bool:
        name = at(message, "params", "name")
        return message.get("method") == "tools/call" and isinstance(name, str) and name not in self._mirrored

    def headers_for(self, message: JsonObject) -> dict[str, str]:
        method = message.get("method")
        version = at(message, *_VERSION) if is_modern(message) else None if method == "initialize" else self._version
        values = {"MCP-Protocol-Version": version, "Mcp-Method": method}
        if is_modern(message) and isinstance(method, str) and method in _NAMED_BY:
            values["Mcp-Name"] = name = at(message, "params", _NAMED_BY[method])
            if method == "tools/call" and isinstance(name, str):
                for header, path in self._mirrored.get(name, {}).items():
                    values[header] = at(message, "params", "arguments", *path)
        return {header: _encoded(value) for header, value in values.items() if isinstance(value, str | int | float)}

    def observe(self, request: JsonObject, reply: JsonObject) -> None:
        if at(reply, "error", "code") == _HEADER_MISMATCH:
            self._mirrored.clear()  # A schema has changed, so the next call looks it up again.
        if "result" not in reply:
            return
        if request.get("method") == "initialize":
            self._version = at(reply, "result", "protocolVersion")
        elif is_modern(request):
            self._version = at(request, *_VERSION)
        if request.get("method") == "tools/list":
            for tool in at(reply, "result", "tools") or ():
                self._mirrored[at(tool, "name")] = dict(_mirrored(at(tool, "inputSchema"), ()))


def _mirrored(schema: Json, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    token, properties = at(schema, "x-mcp-header"), at(schema, "properties")
    if isinstance(token, str) and _TOKEN.fullmatch(token):
        yield f"Mcp-Param-{token}", path
    if isinstance(properties, dict):
        for name, member in properties.items():
            yield from _mirrored(member, (*path, name))


def _encoded(value: str | float) -> str:
    """Whatever would not survive in a header, or could end it, goes in the protocol's base64 wrapper."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    wrapped = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not wrapped:
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='surrogatepass')).decode()}?="


def at(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
