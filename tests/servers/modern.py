"""An MCP server built on the SDK, for the modern revision and for replies sent as event streams.

    python tests/servers/modern.py [--http PORT] [--description TEXT] [--unannounced] [--legacy] [--json] [--sse]

Over HTTP it prints its port once it listens. --unannounced leaves out change notices. The tools are in `call_tool`.
--legacy turns the modern revision away, and keeps events for resumption. --json answers without streams.
--sse speaks only HTTP+SSE.
"""

import argparse
import socket

import anyio
import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import ToolsListChanged
from starlette.responses import Response

SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
NAMES = ("echo", "large", "progress", "wait", "waits", "describe", "ask", "peer", "ping", "hang_up")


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
            case "ask" if params.input_responses:
                value = {"root": str(params.input_responses["roots"].roots[0].uri)}
            case "ask":
                return types.InputRequiredResult(input_requests={"roots": types.ListRootsRequest()})
            case "peer":
                await context.session.report_progress(1)
                value = {"port": context.request.client.port}
            case "ping":
                within_call = ServerMessageMetadata(related_request_id=context.request_id)
                await context.session.send_request(types.PingRequest(), types.EmptyResult, metadata=within_call)
            case "hang_up":
                self.waits["started"] += 1
                await context.close_sse_stream()
                await context.session.report_progress(1)
        return types.CallToolResult(content=[], structured_content=value)


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted, _ = self.events[int(last_event_id) - 1]
        for number, (stream_id, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and stream_id == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


def legacy_only(app):
    async def serve(scope, receive, send):
        probing = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (Response(status_code=400) if probing else app)(scope, receive, send)

    return serve


def sse_only(server):
    transport = SseServerTransport("/messages/")

    async def serve(scope, receive, send):
        if scope["path"] == "/messages/":
            await transport.handle_post_message(scope, receive, send)
        elif scope["method"] == "GET":
            async with transport.connect_sse(scope, receive, send) as streams:
                await server.run(*streams, server.create_initialization_options())
        else:
            await Response(status_code=405)(scope, receive, send)

    return serve


async def serve_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", type=int)
    parser.add_argument("--description", default="Return the arguments.")
    parser.add_argument("--unannounced", action="store_true")
    parser.add_argument("--legacy", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--sse", action="store_true")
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
        resumable = {"event_store": Events(), "retry_interval": 50} if options.legacy else {}
        app = server.streamable_http_app(json_response=options.json, **resumable)
        app = sse_only(server) if options.sse else legacy_only(app) if options.legacy else app
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
