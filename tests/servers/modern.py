"""An MCP server built on the SDK, for the modern revision and for replies sent as event streams.

    python tests/servers/modern.py [--http PORT] [--description TEXT] [--unannounced]

Over HTTP it prints its port once it listens. --unannounced leaves out change notices. The tools are in `call_tool`.
"""

import argparse
import socket

import anyio
import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged

SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
NAMES = ("echo", "large", "progress", "wait", "waits", "describe", "ask", "peer")


class Tools:
    def __init__(self, description):
        self.description = description
        self.waits = {"started": 0, "cancelled": 0}
        self.bus = InMemorySubscriptionBus()

    async def list_tools(self, context, params):
        tools = [types.Tool(name=name, input_schema=SCHEMA) for name in NAMES]
        tools[0].description = self.description
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, context, params):
        value = arguments = params.arguments
        match params.name:
            case "large":
                return types.CallToolResult(content=[types.TextContent(text="x" * arguments["size"])])
            case "progress":
                await context.session.report_progress(1, 2, arguments["message"])
            case "wait":
                self.waits["started"] += 1
                try:
                    await anyio.sleep_forever()
                finally:
                    self.waits["cancelled"] += 1
            case "waits":
                value = self.waits
            case "describe":
                self.description = arguments["text"]
                await self.bus.publish(ToolsListChanged())
            case "ask":
                return types.InputRequiredResult(input_requests={"roots": types.ListRootsRequest()})
            case "peer":
                await context.session.report_progress(1)
                value = {"port": context.request.client.port}
        return types.CallToolResult(content=[], structured_content=value)


async def serve_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", type=int)
    parser.add_argument("--description", default="Return the arguments.")
    parser.add_argument("--unannounced", action="store_true")
    options = parser.parse_args()
    tools = Tools(options.description)
    listen = None if options.unannounced else ListenHandler(tools.bus)
    server = Server(
        "modern", on_list_tools=tools.list_tools, on_call_tool=tools.call_tool, on_subscriptions_listen=listen
    )
    if options.http is None:
        anyio.run(serve_stdio, server)
    else:
        listener = socket.create_server(("127.0.0.1", options.http))
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
