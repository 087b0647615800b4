"""A suite's tools as an MCP server on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import uvicorn
from mcp.server import Server, ServerRequestContext
from mcp_types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool

from evals.benchmarks.injection.calls import Call
from gateway.policy.values import JsonObject


class Tools(Protocol):
    def definitions(self) -> list[JsonObject]: ...

    def execute(self, call: Call) -> tuple[str, bool]:
        """The answer's text, and whether it is an error."""


@contextmanager
def served(suite: Tools) -> Iterator[str]:
    """Yields its address. It runs in a thread, so that the checkers see the environment that the calls changed."""
    tools = ListToolsResult(tools=[Tool.model_validate(definition) for definition in suite.definitions()])

    async def list_tools(context: ServerRequestContext[Any, Any], params: object) -> ListToolsResult:
        return tools

    async def call_tool(context: ServerRequestContext[Any, Any], params: CallToolRequestParams) -> CallToolResult:
        text, failed = suite.execute(Call(params.name, params.arguments or {}))
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=failed)

    schemas = {tool.name: tool.input_schema for tool in tools.tools}
    mcp: Server[Any] = Server(
        "agentdojo", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=schemas.get
    )
    application = mcp.streamable_http_app(json_response=True)
    server = uvicorn.Server(uvicorn.Config(application, log_level="error", timeout_graceful_shutdown=2))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
