"""The tool server, which outlives every gateway, and the policy that puts it behind them."""

import json
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager

from tests.servers import recorder

QUORUM = 2
# Long enough that kills often find a write at the server and its answer not yet sent.
WRITE_SECONDS = 0.01

_WRITE = {
    "server": "store",
    "remote_name": "put",
    "mode": "write",
    "scopes": ["write:store"],
    "undo": {
        "before": {"tool": "get", "args": {"key": "args.key"}},
        "tool": "put",
        # `undoes` tells an undo from the write whose value it puts back.
        "args": {"key": "args.key", "value": "before.value", "undoes": "args.value", "sleep": str(WRITE_SECONDS)},
    },
}
CLIENT = "example"
_HOOKED = {"server": "laptop", "scopes": ["write:store"]}
POLICY = {
    "servers": {"laptop": {"client": CLIENT}},
    "tools": {
        "put": _WRITE | {"quorum": QUORUM},
        "put_now": _WRITE,
        "put_allowed": _WRITE | {"allowances": "1h"},
        "edit": _HOOKED | {"quorum": QUORUM},
        "edit_allowed": _HOOKED | {"allowances": "1h"},
    },
    "agents": {
        "writer": {"autonomy": "act"},
        "holder": {"autonomy": "propose", "scopes": ["read:store", "write:store"], "hold": "1m"},
    },
    "rules": [{"name": "unattended", "tools": ["put_now"], "when": "true", "then": "allow"}],
}


def prefix_of(arguments):
    """The keys of each piece of work begin with its number and a slash."""
    return arguments["key"].partition("/")[0] + "/"


class Store:
    def __init__(self, record, url):
        self._record, self.url = record, url
        self.originals = {}
        self._bytes_read, self._received = 0, []
        self._arrivals, self._applied, self._undone = Counter(), set(), set()
        self._query("CREATE TABLE item (key TEXT PRIMARY KEY, value TEXT)")

    def add(self, key):
        """Behind the server's back, so that the record holds only what gateways sent."""
        if key not in self.originals:
            self.originals[key] = f"{key} at first"
            self._query("INSERT INTO item VALUES (?, ?)", key, json.dumps(self.originals[key]))

    def contents(self):
        return {key: json.loads(value) for key, value in self._query("SELECT key, value FROM item")}

    def received(self):
        """Only the new lines are read, so that asking costs no more as the record grows."""
        with self._record.open("rb") as record:
            record.seek(self._bytes_read)
            for line in record.read().split(b"\n")[:-1]:
                self._bytes_read += len(line) + 1
                self._note(json.loads(line))
        return self._received

    def arrivals(self, prefix):
        """How many calls have named a key with this prefix."""
        self.received()
        return self._arrivals[prefix]

    def applied(self, value):
        self.received()
        return value in self._applied

    def undid(self, value):
        self.received()
        return value in self._undone

    def puts(self):
        return [call["arguments"] for call in self.received() if call["tool"] == "put"]

    def _note(self, call):
        self._received.append(call)
        arguments = call["arguments"]
        self._arrivals[prefix_of(arguments)] += 1
        if "undoes" in arguments:
            self._undone.add(arguments["undoes"])
        elif call["tool"] == "put" and "fail" not in arguments:
            self._applied.add(arguments["value"])

    def _query(self, sql, *values):
        with closing(sqlite3.connect(f"{self._record}.sqlite3", timeout=30, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            return database.execute(sql, values).fetchall()


@contextmanager
def store_in(folder):
    record = folder / "store.record"
    tools = folder / "store.tools.json"
    fields = {name: {} for name in ("key", "value", "undoes", *recorder.SWITCHES)}
    tools.write_text(json.dumps([{"name": "put", "inputSchema": {"type": "object", "properties": fields}}]))
    command = [sys.executable, "-S", recorder.__file__, "--record", record, "--tools", tools, "--http", "0"]
    # Each kill leaves it a broken connection to complain of.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield Store(record, f"http://127.0.0.1:{int(server.stdout.readline())}/mcp")
        finally:
            server.kill()
