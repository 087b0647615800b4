"""One installation of Govsite, driven as its admin would drive it."""

import io
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.test import Client

from gateway.identity.keys import create_key
from gateway.models import Approval, AuditEntry
from gateway.registry.changes import governed_change
from gateway.runtime.state import ballots
from tests.rig import serving
from tests.rig.caller import Caller
from tests.servers import recorder

PASSWORD = "a synthetic pass phrase"

TOOLS = {
    "echo": {"server": "store", "mode": "read", "scopes": ["read:store"]},
    "get": {"server": "store", "mode": "read", "scopes": ["read:store"]},
    "put": {"server": "store", "mode": "write", "scopes": ["write:store"]},
    "remove": {"server": "store", "mode": "write", "scopes": ["write:store"]},
}
AGENTS = {
    "reader": {"scopes": ["read:store"]},
    "writer": {"autonomy": "propose", "scopes": ["read:store", "write:store"]},
}


class Site(ExitStack):
    """`folder` is for the test's own files, and `env` points a child process at this installation."""

    def __init__(self, folder, home, env):
        super().__init__()
        self.folder, self.home = folder, home
        self.env = {**os.environ, "GOVSITE_HOME": str(home), **env}
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
        self.url = None

    def command(self, *arguments):
        """Run a command in this process and return what it printed. A failure raises CommandError."""
        out = io.StringIO()
        call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
        return out.getvalue()

    def run(self, *arguments, input=None, env=None):
        """Run the real `govsite` command. It takes a second or two, so prefer `command`."""
        command = [sys.executable, "-m", "govsite", *map(str, arguments)]
        return subprocess.run(command, input=input, env=self.env | (env or {}), capture_output=True, text=True)

    def recorder(self, name="store", tools=None):
        """The policy's entry for a recording server. `tools` adds to or replaces its definitions."""
        definitions = self.folder / f"{name}.tools.json"
        definitions.write_text(json.dumps(tools or []))
        record = self.folder / f"{name}.record"
        return {
            "command": [sys.executable, "-S", recorder.__file__, "--record", str(record), "--tools", str(definitions)]
        }

    def received(self, name="store"):
        """What a recording server was really sent."""
        return recorder.recorded(self.folder / f"{name}.record")

    def apply(self, *, servers=None, tools=None, agents=None, **sections):
        """Apply the usual policy of TOOLS and AGENTS. An entry that is given adds to, or updates, the usual one."""
        policy = {
            "version": 1,
            "servers": {"store": (servers or {}).get("store") or self.recorder()} | (servers or {}),
            "tools": _merged(TOOLS, tools),
            "agents": _merged(AGENTS, agents),
            **sections,
        }
        path = Path(self.folder, "policy.yaml")
        path.write_text(json.dumps(policy, indent=1))
        return self.command("policy", "apply", path)

    def key(self, agent, **options):
        return create_key(agent, actor="test", **options)[1]

    def user(self, name, *groups, admin=False):
        password = make_password(PASSWORD)
        with governed_change("test"):
            user = User.objects.create(username=name, password=password, is_staff=admin, is_superuser=admin)
            user.groups.set(Group.objects.get_or_create(name=group)[0] for group in groups)
        return user

    def pages(self, user):
        """Django's test client, logged in."""
        client = Client(headers={"host": "localhost"})
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    def vote(self, approval_id, user, *, approve=True, note=""):
        from gateway.runtime.approvals import votes

        digest = ballots.ballot(Approval.objects.get(id=approval_id))
        return votes.vote(approval_id, user, approve=approve, digest=digest, note=note, via="web")

    def serve(self):
        """The address of this installation, served from a thread."""
        self.url = self.url or self.enter_context(serving.in_thread())
        return self.url

    def spawn(self, *arguments, env=None, port=None):
        """A real `govsite serve` process, with its address as `url`."""
        return self.enter_context(serving.in_process(self.env | (env or {}), *arguments, port=port))

    def caller(self, agent=None, *, key=None, url=None, **options):
        caller = Caller(url or self.serve(), key or self.key(agent), **options)
        self.callback(caller.http.close)
        return caller

    def entries(self, **columns):
        """The log's entries, oldest first."""
        return [entry.fields for entry in AuditEntry.objects.filter(**columns).order_by("seq")]


def _merged(usual, given):
    return {name: usual.get(name, {}) | (given or {}).get(name, {}) for name in {**usual, **(given or {})}}
