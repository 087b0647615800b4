"""A pool, the servers behind it, and what it has reported."""

import json
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import anyio

from gateway.policy.decisions import Permit
from gateway.policy.schema.definitions import pin_of
from gateway.upstreams.pool import Pool
from gateway.upstreams.target import Target
from tests.servers.recorder import recorded

SERVERS = Path(__file__).parents[1] / "servers"
MODERN = (sys.executable, str(SERVERS / "modern.py"))
QUIRKY = (sys.executable, "-S", str(SERVERS / "quirky.py"))


async def until(condition):
    with anyio.fail_after(30):
        while not (value := condition()):
            await anyio.sleep(0.01)
    return value


def is_running(pid):
    """A zombie has ended; only its parent has yet to notice."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@contextmanager
def listening(command, port=0):
    """Run a fixture server over HTTP, and yield its port."""
    with subprocess.Popen([*command, "--http", str(port)], stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def at(port, **settings):
    return Target("main", url=f"http://127.0.0.1:{port}/mcp", **settings)


def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}, **fields}


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.pool = Pool(self.on_catalog, self.on_status)
        self.catalogs = defaultdict(list)
        self.statuses = defaultdict(list)
        self.pins = {}
        self.tools_file = folder / "tools.json"
        self.script()
        script = str(SERVERS / "recorder.py")
        self.recorder = (sys.executable, script, "--record", str(folder / "record"), "--tools", str(self.tools_file))

    async def on_catalog(self, server, definitions):
        self.catalogs[server].append(definitions)
        for definition in definitions:
            self.pins.setdefault((server, definition["name"]), pin_of(definition))

    async def on_status(self, server, fault):
        self.statuses[server].append(fault)

    def script(self, *definitions):
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps(definitions))
        draft.replace(self.tools_file)

    def child(self, *options, name="main", shell='exec "$@"', **settings):
        """The recorder, behind a shell that notes each start."""
        command = ("sh", "-c", f'echo $$ >> "$0"; {shell}', str(self.folder / "pids"), *self.recorder, *options)
        return Target(name, command=command, **settings)

    def quirky(self, *options):
        return (*QUIRKY, "--record", str(self.folder / "record"), *options)

    def messages(self, method):
        """Those that a quirky server has received."""
        return [message for message in self.calls() if message.get("method") == method]

    def pids(self):
        return [int(line) for line in (self.folder / "pids").read_text().split()]

    def calls(self):
        return recorded(self.folder / "record")

    async def start(self, *targets):
        """Configure the pool, and wait for the first server's tools. The first definition seen is the one pinned."""
        self.pool.configure({target.name: target for target in targets})
        await until(lambda: self.catalogs[targets[0].name])

    async def send(self, name, *, server="main", progress=None, requester=None, **arguments):
        return await self.pool.send(
            Permit(server, name, self.pins.get((server, name), ""), arguments, 1, requester=requester),
            progress=progress,
        )

    async def value(self, name, **arguments):
        return (await self.send(name, **arguments))["structuredContent"]
