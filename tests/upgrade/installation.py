"""An installation of any version of Govsite, reached only by its command and over HTTP, at a time of our choosing."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx2

from tests.rig.caller import Caller
from tests.rig.serving import eventually, free_port
from tests.servers import recorder

# An OAuth token is for one address, and the port changes. Nothing connects to this one.
PUBLIC_URL = "http://govsite.example"
PASSWORD = "a synthetic pass phrase"


class Installation(ExitStack):
    """Commands run in `folder`, which holds the sample's files, so that no output names a path of this machine."""

    def __init__(self, folder, home, *, now, python=sys.executable, env=None):
        super().__init__()
        self.folder, self.home, self.python = folder, home, python
        self.url = None
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("GOVSITE_", "DJANGO_"))}
        self.env |= {
            "GOVSITE_HOME": str(home),
            "GOVSITE_PUBLIC_URL": PUBLIC_URL,
            "LOGNAME": "operator",
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).with_name("clock")),
            **(env or {}),
        }
        self.set_clock(now)
        self._write_server()

    def set_clock(self, now):
        """For the processes that start from here on."""
        self._shift = now - datetime.now(UTC)
        self.env["GOVSITE_TEST_CLOCK_SHIFT"] = str(self._shift.total_seconds())

    def now(self):
        return datetime.now(UTC) + self._shift

    def run(self, command, *, status=0, input=""):
        """What `govsite COMMAND` printed on stdout."""
        arguments = [self.python, "-m", "govsite", *shlex.split(command)]
        done = subprocess.run(arguments, input=input.encode(), env=self.env, cwd=self.folder, capture_output=True)
        assert done.returncode == status, (command, done.stdout.decode(), done.stderr.decode())
        return done.stdout.decode()

    def report(self, command):
        """What a command printed, as a value if it is JSON or JSON Lines, and otherwise as its lines."""
        text = self.run(command)
        if command.endswith("--json"):
            return json.loads(text)
        return [json.loads(line) if line.startswith("{") else line for line in text.splitlines()]

    @contextmanager
    def serving(self):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        arguments = [self.python, "-m", "govsite", "serve", "--port", str(port)]
        with subprocess.Popen(arguments, env=self.env, cwd=self.folder) as process:
            try:
                eventually(lambda: process.poll() is not None or self._is_ready(), 60)
                assert process.poll() is None, f"serve exited with {process.returncode}"
                yield
            finally:
                process.terminate()

    def agent(self, key):
        caller = Caller(self.url, key)
        self.callback(caller.http.close)
        return caller

    def http(self, **options):
        return self.enter_context(
            httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False, **options)
        )

    def launcher(self, key):
        return self.http(headers={"Authorization": f"Bearer {key}"})

    def logged_in(self, name):
        submit(pages := self.http(), "/login/", username=name, password=PASSWORD)
        return pages

    def refresh(self, client, tokens):
        form = {"client_id": client, "grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.http().post("/oauth/token/", data=form).json()

    def received(self, *tools):
        """The arguments that the server was sent for these tools."""
        return [call["arguments"] for call in recorder.recorded(self.folder / "store") if call["tool"] in tools]

    def _is_ready(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", verify=False, trust_env=False).is_success
        return False

    def _write_server(self):
        """The policy's `sample-store`. It notes the secret that it was given."""
        serve = shlex.join([sys.executable, "-S", recorder.__file__, "--record", "store", "--tools", "tools.json"])
        script = self.folder / "sample-store"
        script.write_text(
            f'#!/bin/sh\ncd {shlex.quote(str(self.folder))}\nprintf %s "$STORE_TOKEN" > token\nexec {serve}\n'
        )
        script.chmod(0o700)


def submit(pages, path, **fields):
    """Sends a page's form, and returns where that leads."""
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', pages.get(path).text))
    reply = pages.post(path, data=hidden | fields)
    assert reply.is_redirect, reply.text
    return reply.headers["Location"]
