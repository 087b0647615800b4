"""The stdio server behind the gateway. It offers what the suite's scenarios ask for by name."""

import base64
import io
import json
import wave
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.uri_template import UriTemplate

Wire = dict[str, Any]

_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
_IMAGE = {"type": "image", "mimeType": "image/png", "data": _PIXEL}
_TEMPLATE = "test://template/{id}/data"
_COMPLETE = {"resultType": "complete"}
_UNCACHED = {**_COMPLETE, "ttlMs": 0, "cacheScope": "private"}


def _text(text: str) -> Wire:
    return {"type": "text", "text": text}


def _embedded(uri: str) -> Wire:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "An embedded resource."}}


def _silence() -> Wire:
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16))
    return {"type": "audio", "mimeType": "audio/wav", "data": base64.b64encode(sound.getvalue()).decode()}


TOOLS = {
    "test_simple_text": [_text("This is a simple text response for testing.")],
    "test_image_content": [_IMAGE],
    "test_audio_content": [_silence()],
    "test_embedded_resource": [_embedded("test://embedded-resource")],
    "test_multiple_content_types": [_text("Three kinds:"), _IMAGE, _embedded("test://mixed-content-resource")],
    "test_error_handling": [_text("This tool always fails.")],
    "test_tool_with_progress": [_text("Done.")],
    "test_logging_tool": [_text("Done.")],
    "test_streaming_elicitation": [],
    "test_missing_capability": [],
}
# The gateway declares neither capability.
_NEEDS = {"test_streaming_elicitation": "elicitation", "test_missing_capability": "sampling"}
_RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "This is the content of the static text resource."},
    "test://static-binary": {"mimeType": "image/png", "blob": _PIXEL},
}
_PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
}


async def _list_tools(context: Any, params: Any) -> Wire:
    tools = [{"name": name, "description": "A fixture.", "inputSchema": {"type": "object"}} for name in TOOLS]
    return {"tools": tools, **_UNCACHED}


async def _call_tool(context: Any, params: Any) -> Wire:
    if params.name in _NEEDS:
        needed: Wire = {"requiredCapabilities": {_NEEDS[params.name]: {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "The client lacks a capability", needed)
    if params.name == "test_tool_with_progress":
        for done in (0, 50, 100):
            await context.session.report_progress(done, 100)
            await anyio.sleep(0.05)
    return {"content": TOOLS[params.name], "isError": params.name == "test_error_handling", **_COMPLETE}


async def _list_resources(context: Any, params: Any) -> Wire:
    return {"resources": [{"uri": uri, "name": uri, "description": "A fixture."} for uri in _RESOURCES], **_UNCACHED}


async def _list_templates(context: Any, params: Any) -> Wire:
    return {"resourceTemplates": [{"uriTemplate": _TEMPLATE, "name": "data"}], **_UNCACHED}


async def _read(context: Any, params: Any) -> Wire:
    if found := UriTemplate.parse(_TEMPLATE).match(params.uri):
        content = {"mimeType": "application/json", "text": json.dumps(found)}
    elif not (content := _RESOURCES.get(params.uri, {})):
        raise MCPError(types.INVALID_PARAMS, "Resource not found")
    return {"contents": [{"uri": params.uri, **content}], **_UNCACHED}


async def _list_prompts(context: Any, params: Any) -> Wire:
    prompts = [
        {"name": name, "description": "A fixture.", "arguments": [{"name": each, "required": True} for each in names]}
        for name, names in _PROMPTS.items()
    ]
    return {"prompts": prompts, **_UNCACHED}


async def _get_prompt(context: Any, params: Any) -> Wire:
    if params.name not in _PROMPTS:
        raise MCPError(types.INVALID_PARAMS, "Unknown prompt")
    arguments = params.arguments or {}
    parts = [_text(f"A prompt with the arguments {json.dumps(arguments)}.")]
    if "resourceUri" in arguments:
        parts.append(_embedded(arguments["resourceUri"]))
    if params.name == "test_prompt_with_image":
        parts.append(_IMAGE)
    return {"messages": [{"role": "user", "content": part} for part in parts], **_COMPLETE}


async def _complete(context: Any, params: Any) -> Wire:
    return {"completion": {"values": [f"{params.argument.value}-1"]}, **_COMPLETE}


async def _serve() -> None:
    server: Server[Any] = Server("conformance-fixture")
    server.add_request_handler("tools/list", types.PaginatedRequestParams, _list_tools)
    server.add_request_handler("tools/call", types.CallToolRequestParams, _call_tool)
    server.add_request_handler("resources/list", types.PaginatedRequestParams, _list_resources)
    server.add_request_handler("resources/templates/list", types.PaginatedRequestParams, _list_templates)
    server.add_request_handler("resources/read", types.ReadResourceRequestParams, _read)
    server.add_request_handler("prompts/list", types.PaginatedRequestParams, _list_prompts)
    server.add_request_handler("prompts/get", types.GetPromptRequestParams, _get_prompt)
    server.add_request_handler("completion/complete", types.CompleteRequestParams, _complete)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(_serve)
