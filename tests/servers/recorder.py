"""A small MCP server that records every call. It uses only the standard library, so it starts at once.

    python tests/servers/recorder.py --record FILE [--tools FILE.json] [--http PORT] [--page-size N]

It speaks the handshake revisions, over stdio or, with --http, at http://127.0.0.1:PORT/mcp. Over HTTP it prints
the port on stdout once it listens (0 picks a free one), and keeps sessions, which a restart loses.

As each call arrives, one line {"tool": ..., "arguments": ...} is appended to the record; `recorded(path)` reads them.

    echo(...)        read-only; returns its arguments as text and as structured content
    put(key, value)  returns {key, value}, and has an output schema
    get(key)         read-only; returns {value}, or isError when the key is missing
    remove(key)      returns {removed: bool}

Their state is in FILE.sqlite3, which several processes can share. Every tool also takes `sleep` (seconds),
`fail` (the text of an isError result) and `crash` (exit after recording).

--tools names a JSON list of definitions, read again for each request. Each replaces the default tool of its name, or
adds a tool that behaves as echo. These keys of a definition script the tool, and are not served:

    "x-result": {...}   answer with this result, verbatim
    "x-error": {...}    answer with this JSON-RPC error
    "x-hidden": true    leave the tool out of the list

SIGUSR1 sends notifications/tools/list_changed (stdio only). --token T makes HTTP need "Authorization: Bearer T".
"""

import argparse
import json
import os
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
SWITCHES = {"sleep": {"type": "number"}, "fail": {"type": "string"}, "crash": {"type": "boolean"}}
KEY = {"key": {"type": "string"}}


def tool(name, description, properties, annotations, **more):
    schema = {"type": "object", "properties": properties | SWITCHES, "required": list(properties)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations, **more}


DEFAULT_TOOLS = [
    tool("echo", "Return the arguments.", {}, {"readOnlyHint": True}),
    tool(
        "put",
        "Store a value under a key.",
        KEY | {"value": {}},
        {"readOnlyHint": False},
        outputSchema={"type": "object", "properties": KEY | {"value": {}}, "required": ["key"]},
    ),
    tool("get", "Read the value of a key.", KEY, {"readOnlyHint": True}),
    tool("remove", "Delete a key.", KEY, {"readOnlyHint": False, "destructiveHint": True}),
]


def recorded(path):
    """The calls that have arrived so far, in order."""
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()] if Path(path).exists() else []


def success(value):
    return {"content": [{"type": "text", "text": json.dumps(value, ensure_ascii=False)}], "structuredContent": value}


def failure(text):
    return {"content": [{"type": "text", "text": text}], "isError": True}


class Recorder:
    def __init__(self, options):
        self.options = options
        self.record = os.open(options.record, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def tools(self):
        scripted = json.loads(self.options.tools.read_bytes()) if self.options.tools else []
        return {definition.get("name"): definition for definition in DEFAULT_TOOLS + scripted}

    def note_arrival(self, request):
        if request["method"] == "tools/call":
            call = {"tool": request["params"]["name"], "arguments": request["params"].get("arguments", {})}
            os.write(self.record, json.dumps(call).encode() + b"\n")

    def answer(self, request):
        params = request.get("params", {})
        match request["method"]:
            case "initialize":
                asked = params["protocolVersion"]
                result = {
                    "protocolVersion": asked if asked in REVISIONS else REVISIONS[-1],
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "recorder", "version": "1"},
                }
                if self.options.instructions:
                    result["instructions"] = self.options.instructions
                reply = {"result": result}
            case "ping":
                reply = {"result": {}}
            case "tools/list":
                reply = self.page(int(params.get("cursor", 0)))
            case "tools/call":
                reply = self.call(params["name"], params.get("arguments", {}))
            case _:
                reply = {"error": {"code": -32601, "message": "Method not found"}}
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode()

    def page(self, start):
        try:
            listed = [definition for definition in self.tools().values() if not definition.get("x-hidden")]
        except ValueError:
            return {"error": {"code": -32603, "message": "The tools file is not JSON"}}
        end = start + (self.options.page_size or len(listed))
        tools = [{key: value for key, value in each.items() if not key.startswith("x-")} for each in listed[start:end]]
        return {"result": {"tools": tools} | ({"nextCursor": str(end)} if end < len(listed) else {})}

    def call(self, name, arguments):
        time.sleep(arguments.get("sleep", 0))
        if arguments.get("crash"):
            os._exit(1)
        definition = self.tools().get(name, {})
        if "fail" in arguments:
            return {"result": failure(arguments["fail"])}
        if "x-error" in definition:
            return {"error": definition["x-error"]}
        if "x-result" in definition:
            return {"result": definition["x-result"]}
        return {"result": self.use_store(name, arguments) if name in ("put", "get", "remove") else success(arguments)}

    def use_store(self, name, arguments):
        key, value = arguments.get("key"), arguments.get("value")
        with closing(sqlite3.connect(f"{self.options.record}.sqlite3", timeout=30, isolation_level=None)) as store:
            store.execute("PRAGMA synchronous = OFF")
            store.execute("CREATE TABLE IF NOT EXISTS item (key TEXT PRIMARY KEY, value TEXT)")
            if name == "put":
                store.execute("REPLACE INTO item VALUES (?, ?)", (key, json.dumps(value)))
                return success({"key": key, "value": value})
            if name == "remove":
                return success({"removed": store.execute("DELETE FROM item WHERE key = ?", (key,)).rowcount > 0})
            row = store.execute("SELECT value FROM item WHERE key = ?", (key,)).fetchone()
            return success({"value": json.loads(row[0])}) if row else failure(f"No such key: {key}")


def is_request(message):
    return "id" in message and "method" in message


def serve_stdio(recorder):
    lock = threading.Lock()

    def write(line):
        with lock:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()

    def reply(request):
        write(recorder.answer(request))

    signal.signal(signal.SIGUSR1, lambda *_: write(b'{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'))
    for line in sys.stdin.buffer:
        if is_request(message := json.loads(line)):
            recorder.note_arrival(message)
            threading.Thread(target=reply, args=(message,), daemon=True).start()
    os._exit(0)


def serve_http(recorder):
    # Imported here because it doubles the start-up time.
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    session = os.urandom(8).hex()
    token = recorder.options.token

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if token and self.headers["Authorization"] != f"Bearer {token}":
                self.reply(401)
            elif self.headers["Mcp-Session-Id"] not in (None, session):
                self.reply(404)
            elif is_request(message):
                recorder.note_arrival(message)
                self.reply(200, recorder.answer(message))
            else:
                self.reply(202)

        def do_GET(self):
            self.reply(405)

        do_DELETE = do_GET

        def reply(self, status, body=b""):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Mcp-Session-Id", session)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            """Requests are in the record; stderr is kept for faults."""

    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", recorder.options.http), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", type=Path, required=True)
    parser.add_argument("--tools", type=Path)
    parser.add_argument("--http", type=int)
    parser.add_argument("--page-size", type=int)
    parser.add_argument("--token")
    parser.add_argument("--instructions")
    options = parser.parse_args()
    (serve_stdio if options.http is None else serve_http)(Recorder(options))
