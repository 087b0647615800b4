"""An MCP server with the habits of those in the field. It uses only the standard library, so it starts at once.

    python tests/servers/quirky.py --record FILE [--http PORT [--sse]] [OPTION...]

FILE gets each message as it arrives, with the server's `pid`. Over HTTP it prints its port once it listens, and keeps
no sessions, except with --sse. The options are at the end of this file. Its tools:

    look()                  returns its pid, its folder, the roots that it was given, and the open page
    open(page)              opens a page, which only this process remembers
    work(seconds, step)     reports progress at each step, if it was asked to
    say(text), fail(text)   repeat the text as progress and as a result, or as an error
    redefine(text)          changes the description of `open`, and announces it
    ask(method, always)     answers `input_required` until it has been answered, or always
    hang_up()               ends every event stream without a reply
"""

import argparse
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

TOOLS = ("look", "open", "work", "say", "fail", "redefine", "ask", "hang_up")
LISTS = {"tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources"}
state = {"page": None, "roots": None, "description": os.environ.get("DESCRIPTION", "Opens a page.")}
streams = {}


def note(message):
    with options.record.open("a") as record:
        record.write(json.dumps({**message, "pid": os.getpid()}) + "\n")


def text_of(arguments):
    """Arguments cannot hold half a pair, so it is made here, as JavaScript's `slice` would."""
    return arguments["text"].replace("<half>", "\ud83d").replace("<other half>", "\ude00")


def page_of(method, cursor):
    items = [{"name": name, "uri": f"page://{name}", "inputSchema": {"type": "object"}} for name in TOOLS]
    items[1]["description"] = state["description"]
    if options.cursor == "continues":
        return {LISTS[method]: items[:2], "nextCursor": ""} if cursor is None else {LISTS[method]: items[2:]}
    if options.cursor == "refused" and cursor == "":
        raise ValueError("Invalid cursor")
    if options.cursor:
        return {LISTS[method]: items[2:] if cursor else items[:2], "nextCursor": "" if cursor else "more"}
    return {LISTS[method]: items}


def call(params, send):
    arguments, token = params["arguments"], params.get("_meta", {}).get("progressToken")

    def report(done, **more):
        if token is not None:
            send({"method": "notifications/progress", "params": {"progressToken": token, "progress": done, **more}})

    value = {"pid": os.getpid(), "cwd": str(Path.cwd()), "roots": state["roots"], "page": state["page"]}
    match params["name"]:
        case "open":
            state["page"] = arguments["page"]
        case "work":
            for done in range(round(arguments["seconds"] / arguments["step"])):
                report(done)
                time.sleep(arguments["step"])
        case "say":
            report(1, message=text_of(arguments))
            value = {"text": text_of(arguments)}
        case "fail":
            raise ValueError(text_of(arguments))
        case "redefine":
            state["description"] = text_of(arguments)
            for stream in list(streams.values()):
                stream.put({"method": "notifications/tools/list_changed"})
        case "ask" if arguments.get("always") or "inputResponses" not in params:
            asked = {"where": {"method": arguments["method"]}}
            return {"resultType": "input_required", "inputRequests": asked, "requestState": "kept"}
        case "ask":
            value = {key: params[key] for key in ("inputResponses", "requestState")}
        case "hang_up":
            for stream in list(streams.values()):
                stream.put(None)
    return {"content": [{"type": "text", "text": json.dumps(value, ensure_ascii=False)}], "structuredContent": value}


def result_of(method, params, send):
    about = {"capabilities": {"tools": {"listChanged": not options.modern}}}
    if method == "server/discover" and options.modern:
        return about | {"supportedVersions": ["2026-07-28"], "resultType": "complete"}
    if method == "initialize" and not options.modern:
        state["has roots"] = "roots" in params["capabilities"]
        return about | {"protocolVersion": "2024-11-05", "serverInfo": {"name": "quirky", "version": "1"}}
    if method in LISTS:
        return page_of(method, params.get("cursor"))
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": str(state["page"])}]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": str(state["page"])}}]}
    if method == "tools/call":
        return call(params, send)
    raise ValueError("Method not found")


def handle(message, send):
    if message.get("method") == "notifications/initialized" and state["has roots"]:
        send({"id": "roots", "method": "roots/list"})
    elif "method" not in message:
        state["roots"] = message["result"]["roots"]
    elif "id" in message:
        try:
            send({"id": message["id"], "result": result_of(message["method"], message.get("params", {}), send)})
        except ValueError as error:
            send({"id": message["id"], "error": {"code": -32602, "message": str(error)}})


def encoded(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def choke(message):
    if options.choke == "refuses everything" and "id" in message:
        streams["stdout"].put({"id": message["id"], "error": {"code": -32600, "message": "Not initialised"}})
    elif options.choke == "exits" or (options.choke == "exits at the next line" and message["method"] == "ping"):
        os._exit(1)


def serve_stdio():
    out = streams["stdout"] = queue.Queue()

    def write():
        while True:
            sys.stdout.buffer.write(encoded(out.get()) + b"\n")
            sys.stdout.buffer.flush()

    threading.Thread(target=write).start()
    time.sleep(options.slow)
    first = None
    for message in map(json.loads, sys.stdin.buffer):
        note(message)
        first = first or message["method"]
        if options.choke and first != "initialize":
            choke(message)
        elif message.get("method") == "tools/call":
            threading.Thread(target=handle, args=(message, out.put)).start()
        else:
            handle(message, out.put)
    os._exit(0)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if options.token and self.headers["Authorization"] != f"Bearer {options.token}":
                self.begin(401)
                return
            stream = streams[session := os.urandom(4).hex()] = queue.Queue()
            self.begin(200)
            if options.sse:
                self.wfile.write(f": hello\n\nevent: endpoint\ndata: {options.endpoint}?session={session}\n\n".encode())
            note({"method": "GET"})
            for message in iter(stream.get, None):
                self.event(message)
            del streams[session]

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            session = self.path.partition("?session=")[2]
            if options.sse and not session:
                self.do_GET() if options.post == 200 else self.begin(options.post)
            elif options.token and self.headers["Authorization"] != f"Bearer {options.token}":
                self.begin(401)
            elif options.sse and session not in streams:
                self.begin(404)
            else:
                self.accept(message, session)

        def accept(self, message, session):
            note(message)
            status = message.get("params", {}).get("arguments", {}).get("status")
            self.begin(status or (202 if options.sse or "id" not in message else 200))
            if not status:
                handle(message, streams[session].put if options.sse else self.event)

        def begin(self, status):
            self.send_response(status)
            self.send_header(*(("Content-Type", "text/event-stream") if status == 200 else ("Content-Length", "0")))
            self.end_headers()

        def event(self, message):
            self.wfile.write(b"data: " + encoded(message) + b"\n\n")

        def log_message(self, *_):
            """Requests are in the record."""

    server = ThreadingHTTPServer(("127.0.0.1", options.http), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", type=Path, required=True)
    parser.add_argument("--modern", action="store_true", help="speak only 2026-07-28")
    parser.add_argument("--choke", help="what it does unless its first message is `initialize`")
    parser.add_argument("--slow", type=float, default=0, help="seconds before it reads its input")
    parser.add_argument("--cursor", choices=["continues", "ends", "refused"], help="what an empty cursor does")
    parser.add_argument("--http", type=int)
    parser.add_argument("--token")
    parser.add_argument("--sse", action="store_true")
    parser.add_argument("--endpoint", default="/messages", help="where --sse takes messages")
    parser.add_argument("--post", type=int, default=405, help="how --sse answers a POST to its stream")
    options = parser.parse_args()
    (serve_stdio if options.http is None else serve_http)()
