"""Events as the clients send them, and a server in the gateway's place that can give any reply."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gateway.hook.command import ADAPTERS

KEY = "a-made-up-key"
TOUCH = {"command": "touch x"}


def event(name, **more):
    fields = {"cwd": "/srv/project", "hook_event_name": name, "tool_name": "shell", "tool_input": TOUCH}
    return json.dumps(fields | more).encode()


def before(client, **more):
    return event(ADAPTERS[client].BEFORE, **more)


class Canned(ThreadingHTTPServer):
    def reset(self):
        self.requests, self.answering = [], threading.Event()
        self.says({"allow": True})
        self.answering.set()

    def says(self, body, status=200, **headers):
        self.reply = status, headers, body if isinstance(body, bytes) else json.dumps(body).encode()


@contextmanager
def canned(tls=None):
    with Canned(("127.0.0.1", 0), _Handler) as server:
        server.reset()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        self.server.answering.wait(30)
        status, headers, body = self.server.reply
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        """The requests are in `requests`."""
