"""An agent that speaks plain JSON-RPC over HTTP, so that a test sees exactly what is on the wire."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx2


class Answer(dict):
    """A tool result, or `{"error": ...}` for a JSON-RPC error."""

    @property
    def decision(self):
        return self["_meta"]["govsite/decision"]

    @property
    def verdict(self):
        return self.decision["verdict"]

    @property
    def reason(self):
        return self.decision["reason"]

    @property
    def approval(self):
        return self.decision["approval"]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self["content"] if part["type"] == "text")


class Caller:
    def __init__(self, url, key, revision="2025-11-25"):
        self.url, self.key = f"{url}/mcp", key
        # As a client's config file would have it.
        self.entry = {"url": self.url, "headers": {"Authorization": f"Bearer {key}"}}
        headers = {
            "Authorization": f"Bearer {key}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": revision,
        }
        # Loading certificates would take longer than most tests do.
        self.http = httpx2.Client(headers=headers, timeout=60, verify=False, trust_env=False)

    def post(self, method, params=None):
        return self.http.post(self.url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})

    def request(self, method, params=None):
        body = self.post(method, params).json()
        return Answer(body["result"] if "result" in body else {"error": body["error"]})

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def call(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    @contextmanager
    def opened(self, tool, arguments, deadline=None):
        """A call whose answer is not waited for. Leaving the block hangs up."""
        params = {"name": tool, "arguments": arguments, "_meta": {"govsite/deadline_s": deadline}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            connection.request("POST", "/mcp", json.dumps(call), dict(self.http.headers))
            yield connection

    def wait(self, approval, seconds=15):
        return self.call("govsite_check_approval", id=approval, wait_seconds=seconds)
