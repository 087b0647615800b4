"""A mail server and a web server on loopback, which keep what they are sent."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller

from tests.rig.serving import free_port


class Mailbox:
    """`refusals` maps an address to the server's answer to it."""

    def __init__(self):
        self.port, self.mails, self.refusals = free_port(), [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def take(self):
        """What has come since it was last asked, as pairs of a person and a subject."""
        taken, self.mails = self.mails, []
        return sorted((to.partition("@")[0], mail["Subject"]) for mail in taken for to in mail.recipients)


@contextmanager
def mail_server(**options):
    mailbox = Mailbox()
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost", ready_timeout=30, **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def events(self):
        return [(event["type"], event["id"]) for event in self.json["data"]["events"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        if self.path.startswith("/hang"):
            self.server.closing.wait()
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps({"error": self.path}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def web_server():
    """It answers with `status` and quotes the path. Under /hang it never answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.posts, server.status, server.closing = [], 200, threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
