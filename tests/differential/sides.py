"""The two sides of the comparison. They run in turn in one folder, which is made anew, so that paths are the same."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, nullcontext, suppress

from django.db import connection
from mcp.client.stdio import get_default_environment

from gateway.models import Approval
from tests.differential.client import Client, Stdio, over_http
from tests.differential.isolation import isolated

NAME = "real"
_SCOPES = {"scopes": ["read:all"]}


def directly(server, folder, revision):
    _reset(server, folder)
    if server.endpoint:
        with _listening(server, folder) as url, over_http(url) as transport:
            return _transcript(Client(transport, revision, folder), server, folder)
    with _running(server, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        return _transcript(Client(Stdio(process), revision, folder), server, folder)


def through_govsite(server, folder, revision, site, tools, *, held=False):
    """With a policy that allows every call of `tools`, which are definitions as the server lists them.

    If `held`, no rule allows a write, and someone approves each while its call stays open.
    """
    _reset(server, folder)
    if server.endpoint:
        entry = {"url": site.enter_context(_listening(server, folder))}
    else:
        entry = {"command": isolated(server.command(folder), folder), "env": _env(server, folder), "cwd": str(folder)}
    policy = {
        "version": 1,
        "servers": {NAME: entry | {"resources": _SCOPES, "prompts": _SCOPES}},
        "tools": {
            tool["name"]: {"server": NAME, "mode": "read" if is_read(server, tool) else "write", **_SCOPES}
            | server.settings.get(tool["name"], {})
            for tool in tools
            if tool["name"] not in server.conditional
        },
        "agents": {"agent": {"autonomy": "act", **_SCOPES} | ({"hold": "1m"} if held else {})},
        "rules": [] if held else [{"name": "everything", "then": "allow"}],
    }
    # Beside the state, so that a later run finds the lock file and need not start the server to make one.
    path = folder.parent.with_suffix(".yaml")
    path.write_text(json.dumps(policy))
    if not path.with_suffix(".lock.json").exists():
        site.command("policy", "lock", path)
    site.command("policy", "apply", path)
    with (
        over_http(f"{site.serve()}/mcp", Authorization=f"Bearer {site.key('agent')}") as transport,
        _approving(site) if held else nullcontext(),
    ):
        return _transcript(Client(transport, revision, folder), server, folder)


def is_read(server, tool):
    return tool["name"] in server.reads or tool.get("annotations", {}).get("readOnlyHint", False)


def _transcript(client, server, folder):
    return {
        "greeting": client.greeting,
        "listing": client.request("tools/list", {})["result"],
        "answers": [client.request(step.method, step.params, progress=step.progress) for step in server.steps(folder)],
    }


def _reset(server, folder):
    shutil.rmtree(folder.parent, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in server.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if server.prepare:
        server.prepare(folder)


def _env(server, folder):
    return {"HOME": str(folder.parent / "home"), **server.env}


@contextmanager
def _approving(site):
    approver, finished = site.user("approver-1", "approvers"), threading.Event()

    def approve():
        while not finished.wait(0.05):
            for approval in Approval.objects.filter(state=Approval.State.WAITING):
                site.vote(approval.id, approver)
        connection.close()

    (thread := threading.Thread(target=approve)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def _listening(server, folder):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        _running(server, folder, listener, pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL),
    ):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}{server.endpoint}"


@contextmanager
def _running(server, folder, listener=None, **options):
    command, env = isolated(server.command(folder), folder, listener), get_default_environment() | _env(server, folder)
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
