"""A model on loopback that makes the calls of its script, one a turn, and then says DONE.

A step is a Call, or a function that makes one from the results so far.
Its `api` is one of the modules beside this one, each of which has:

    PATH                            how a request's path ends
    results(request)                the text of each tool result in the conversation
    reply(request, call, call_id)   a JSON body, or a list of events to stream; with no call, it says DONE
"""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "The script has ended."
API_KEY = "made-up-key"


@dataclass(frozen=True)
class Call:
    tool: str
    # A string, for a tool that takes free text.
    arguments: dict | str
    namespace: str | None = None


class Model(ThreadingHTTPServer):
    """`turns` holds each request of the agent's loop."""

    def __init__(self, api, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api, self.script, self.turns = api, script, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    @property
    def results(self):
        """What the model was last sent as the result of each call."""
        return self.api.results(self.turns[-1]) if self.turns else []

    def answer(self, request):
        # A client also asks for titles and the like, and offers no tools then.
        if not (request.get("tools") or request.get("tool_choice")):
            return self.api.reply(request, None, "aside")
        self.turns.append(request)
        step = len(self.results)
        call = self.script[step] if step < len(self.script) else None
        return self.api.reply(request, call(self.results) if callable(call) else call, f"call_{step}")


@contextmanager
def scripted(api, script):
    with Model(api, script) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,)).start()
        try:
            yield model
        finally:
            model.shutdown()


def text_of(content):
    """Most APIs take either a string or a list of parts."""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.partition("?")[0].endswith(self.server.api.PATH):
            self.send_error(404)
        elif isinstance(reply := self.server.answer(json.loads(body)), dict):
            self.send("application/json", json.dumps(reply))
        else:
            self.send("text/event-stream", "".join(map(_event, reply)))

    def send(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """The requests are in `turns`."""


def _event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"
