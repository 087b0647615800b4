"""Real MCP clients behind one interface. Each connects with an entry that `govsite init` printed."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.rig.caller import Answer
from tests.rig.programs import NODE_PROJECT, node


class Connected:
    """`list_tools()` and `call_tool(name, arguments)` return results in wire form."""

    def __init__(self, list_tools, call_tool, revision=None, instructions=None):
        self.instructions = instructions
        self._list_tools, self._call_tool, self.revision = list_tools, call_tool, revision

    def tools(self):
        return {tool["name"]: tool for tool in self._list_tools()["tools"]}

    def call(self, tool, /, **arguments):
        return Answer(self._call_tool(tool, arguments))

    def wait(self, approval):
        return self.call("govsite_check_approval", id=approval, wait_seconds=30)


@contextmanager
def python_sdk(entry, mode="auto"):
    """It runs in a thread, as Playwright may hold this one's event loop."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(_python_client(entry, mode)) as client:

        def wire(method, *arguments):
            return portal.call(method, *arguments).model_dump(mode="json", by_alias=True, exclude_none=True)

        yield Connected(
            lambda: wire(client.list_tools),
            lambda *call: wire(client.call_tool, *call),
            client.protocol_version,
            client.instructions,
        )


@asynccontextmanager
async def _python_client(entry, mode):
    if "command" in entry:
        async with Client(StdioServerParameters(**entry), mode=mode) as client:
            yield client
        return
    async with (
        httpx2.AsyncClient(headers=entry["headers"], timeout=60, verify=False, trust_env=False) as http,
        Client(streamable_http_client(entry["url"], http_client=http), mode=mode) as client,
    ):
        yield client


@contextmanager
def typescript_sdk(entry, flavour):
    command = [node(), NODE_PROJECT / "client.js", flavour, entry["url"]]
    env = {"GOVSITE_KEY": entry["headers"]["Authorization"].removeprefix("Bearer ")}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def answer():
            line = process.stdout.readline()
            assert line, "The client threw an error, which is in the captured stderr."
            return json.loads(line)

        def ask(method, **params):
            print(json.dumps([method, params]), file=process.stdin, flush=True)
            return answer()

        connected = Connected(
            lambda: ask("listTools"), lambda name, given: ask("callTool", name=name, arguments=given), answer()
        )
        connected.changed_tools = lambda: [tool["name"] for tool in ask("changedTools")["tools"]]
        yield connected
    assert process.returncode == 0


def inspector(entry, era, home):
    """Each request is a run of its CLI, which keeps its state in `home`."""
    command = [node(), NODE_PROJECT / "node_modules" / ".bin" / "mcp-inspector", "--cli", entry["url"]]
    command += ["--transport", "http", "--protocol-era", era, "--stored-auth-only"]
    command += ["--header", f"Authorization: {entry['headers']['Authorization']}"]
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}

    def run(*options):
        done = subprocess.run([*command, "--method", *options], env=env, input="", capture_output=True, text=True)
        # Its exit status is not 0 for any result with isError, so the output is what counts.
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return Connected(
        lambda: run("tools/list"),
        lambda name, arguments: run("tools/call", "--tool-name", name, "--tool-args-json", json.dumps(arguments)),
    )
