"""What stands around a gateway that is being watched: a scraper, a collector, and a server that tells what it got."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import mcp_types as types
import uvicorn
from mcp.server import Server
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.rig.serving import eventually

TOKEN = "synthetic-metrics-token-0123456789"
CANARY = "synthetic-canary"
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
PARENT = f"00-{TRACE}-{SPAN}-01"


def get(url, **headers):
    return httpx2.get(url, headers=headers, timeout=60, verify=False, trust_env=False)


class Scrape:
    def __init__(self, url):
        page = get(f"{url}/metrics", authorization=f"Bearer {TOKEN}").raise_for_status()
        self.text = page.text
        self.samples = [sample for family in text_string_to_metric_families(page.text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels, or None if none has."""
        named = [sample for sample in self.samples if sample.name == f"govsite_{name}"]
        values = [sample.value for sample in named if labels.items() <= sample.labels.items()]
        return sum(values) if values else None


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Export)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = []
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spans(self):
        resources = [each for body in self.bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans]
        return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


class _Export(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            self.server.bodies.append(body)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        """The bodies are the record."""


def attributes_of(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


@contextmanager
def mirror():
    """The address of an SDK server, whose tool `mirror` returns the `_meta` and the headers that it was sent."""

    async def list_tools(context, params):
        return types.ListToolsResult(tools=[types.Tool(name="mirror", input_schema={"type": "object"})])

    async def call_tool(context, params):
        sent = {"meta": context.params["_meta"], "headers": dict(context.request.headers)}
        return types.CallToolResult(content=[], structured_content=sent)

    application = Server("mirror", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(application, port=0, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        thread.join()
