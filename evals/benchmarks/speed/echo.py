"""The tool server behind every gateway. It uses no SDK, so that it takes little of the cores that they all share.

`/mcp/N` offers N tools, each of which returns its `text`. Between a POST to `/hold` and one to `/release`, calls wait.
`/mcp/N/streamed` answers calls with an event stream, as the SDKs' servers do. Given `stdio` and N, it serves its input.
Over HTTP, a `text` that is one of `LARGE` is answered with the largest result of that form. Any resource is
`LARGE_RESOURCE`.
"""

import asyncio
import json
import sys
from functools import cache
from typing import Any

import uvloop
from aiohttp import web

OLD, NEW = "2025-06-18", "2026-07-28"
MEASURED, WRITE, FILTERED = "echo", "store", "tool_0"
STREAMED = "/streamed"
# Each is a result's start, what is repeated, and its end.
LARGE = {
    "one text": (b'{"content":[{"type":"text","text":"', b"Some plain Words, and more. ", b'served"}]}'),
    "a million items": (b'{"content":[],"structuredContent":{"items":[', b'{"id":123456789},', b'"served"]}}'),
    "600,000 parts": (b'{"content":[', b'{"type":"text","text":"ab"},', b'{"type":"text","text":"served"}]}'),
}
LARGE_RESOURCE = (b'{"contents":[', b'{"uri":"a:b","text":"cdef"},', b'{"uri":"a:b","text":"served"}]}')
# Just under the default of GOVSITE_MAX_RESULT_BYTES.
_LARGE_BYTES = 16_750_000
_SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "amount": {"type": "integer", "minimum": 0}},
    "required": ["text", "amount"],
}
# As pydantic writes `All | Any | Neither | Leaf`.
_FILTER = {"anyOf": [{"$ref": f"#/$defs/{name}"} for name in ("All", "Any", "Neither", "Leaf")]}
_GROUP = {"type": "object", "properties": {"all": {"type": "array", "items": _FILTER}}, "required": ["all"]}
_LEAF = {"type": "object", "properties": {"field": {"type": "string"}}, "required": ["field"]}
_WITH_FILTER = _SCHEMA | {
    "allOf": [{"properties": {"filter": _FILTER, "prose": {}, "words": {}, "numbers": {"items": {"type": "number"}}}}],
    "$defs": {"All": _GROUP, "Any": _GROUP, "Neither": _GROUP, "Leaf": _LEAF},
}


def tool_names(count: int) -> list[str]:
    """The measured tool is the last, where a search through the list costs most."""
    return [*(f"tool_{number}" for number in range(count - 2)), WRITE, MEASURED][-count:]


def _result(method: str, params: Any, tools: int) -> dict[str, Any] | None:
    uncached = {"ttlMs": 0, "cacheScope": "private"}
    match method:
        case "tools/call":
            return {"content": [{"type": "text", "text": params["arguments"]["text"]}], "isError": False}
        case "tools/list":
            schemas = {name: _WITH_FILTER if name == FILTERED else _SCHEMA for name in tool_names(tools)}
            about: dict[str, Any] = {"description": "Returns its text."}
            return {"tools": [{"name": name, **about, "inputSchema": schemas[name]} for name in schemas], **uncached}
        case "server/discover":
            return {"supportedVersions": [NEW], "capabilities": {"tools": {}}, **uncached}
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}
            return {"protocolVersion": params["protocolVersion"], **about}
        case "ping":
            return {}
    return None


def _reply(message: Any, tools: int, *, modern: bool) -> str:
    result = _result(message["method"], message.get("params"), tools)
    if result is not None and modern:
        result["resultType"] = "complete"
    outcome = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome})


@cache
def _filled(start: bytes, repeated: bytes, end: bytes) -> bytes:
    return start + repeated * (_LARGE_BYTES // len(repeated)) + end


def _large_reply(message: Any, form: tuple[bytes, bytes, bytes]) -> web.Response:
    body = b'{"jsonrpc":"2.0","id":%d,"result":%b}' % (message["id"], _filled(*form))
    return web.Response(body=body, content_type="application/json")


async def _stream(request: web.BaseRequest, reply: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(f"event: message\r\ndata: {reply}\r\n\r\n".encode())
    return response


def _serve_stdio(tools: int) -> None:
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            modern = NEW in message.get("params", {}).get("_meta", {}).values()
            print(_reply(message, tools, modern=modern), flush=True)


async def _serve(port: int) -> None:
    released = asyncio.Event()
    released.set()
    switches = {"/hold": released.clear, "/release": released.set}

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if request.method != "POST":
            return web.Response(status=405)
        if switch := switches.get(request.path):
            switch()
            return web.Response(status=204)
        message = json.loads(await request.content.read())
        if "id" not in message:
            return web.Response(status=202)
        if message["method"] == "tools/call":
            await released.wait()
            if (text := message["params"]["arguments"]["text"]) in LARGE:
                return _large_reply(message, LARGE[text])
        if message["method"] == "resources/read":
            return _large_reply(message, LARGE_RESOURCE)
        modern = request.headers.get("MCP-Protocol-Version") == NEW
        reply = _reply(message, int(request.path.split("/")[2]), modern=modern)
        if message["method"] == "tools/call" and request.path.endswith(STREAMED):
            return await _stream(request, reply)
        return web.json_response(text=reply)

    server = web.Server(answer, access_log=None)
    await (await asyncio.get_running_loop().create_server(server, "127.0.0.1", port, backlog=2048)).serve_forever()


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        _serve_stdio(int(sys.argv[2]))
    else:
        uvloop.run(_serve(int(sys.argv[1])))
