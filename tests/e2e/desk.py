"""Someone's real MCP servers, put behind a new installation by `govsite init` and `govsite serve` alone."""

import json
import os
import re
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import httpx2

from tests.rig import databases
from tests.rig.programs import NODE_PROJECT, node, output_of, program
from tests.rig.serving import free_port
from tests.rig.site import Site

USER = "approver-1"


@dataclass
class Desk:
    site: Site
    gateway: Popen
    # The folder that the servers work on.
    notes: Path
    password: str
    # The client's new entries.
    http: dict
    stdio: dict


def filesystem_server(notes):
    node()
    offline = ["--offline", "--no-update-notifier", "--cache", str(notes.parent / "npm"), "--prefix", str(NODE_PROJECT)]
    return {
        "command": "npx",
        "args": [*offline, "@modelcontextprotocol/server-filesystem", str(notes)],
        # npx finds the package under --prefix, but looks for its program only in the current folder and on PATH.
        "env": {"PATH": os.pathsep.join([str(NODE_PROJECT / "node_modules" / ".bin"), os.environ["PATH"]])},
    }


def git_server(notes):
    output_of(program("git"), "init", notes)
    return {"command": sys.executable, "args": ["-m", "mcp_server_git", "--repository", str(notes)]}


@contextmanager
def desk_with(folder, *flags, **servers):
    notes, config, port = folder / "notes", folder / "mcp.json", free_port()
    notes.mkdir()
    config.write_text(json.dumps({"mcpServers": {name: entry(notes) for name, entry in servers.items()}}))
    with _empty_database() as env, Site(folder, folder / "home", env) as site:
        options = ["--policy", folder / "policy.yaml", "--url", f"http://127.0.0.1:{port}", "--json", *flags]
        init = site.run("init", config, "--agent", "desk", "--user", USER, *options, input="y\n")
        assert init.returncode == 0, init.stderr
        printed = json.loads(init.stdout)
        http, stdio = (printed[kind]["mcpServers"]["govsite"] for kind in ("http", "stdio"))
        yield Desk(site, site.spawn(port=port), notes, printed["password"], http, stdio)


@contextmanager
def _empty_database():
    if not databases.POSTGRESQL:
        yield {}
        return
    with databases.postgresql_database() as (_, url):
        yield {"GOVSITE_DATABASE_URL": url}


@contextmanager
def logged_in(url, username, password):
    """A browser without JavaScript."""
    with httpx2.Client(base_url=url, timeout=60, verify=False, trust_env=False) as pages:
        submit(pages, "/login/", username=username, password=password)
        yield pages


def log_in(page, desk):
    """In a browser, on the page that asks."""
    page.get_by_label("Username").fill(USER)
    page.get_by_label("Password").fill(desk.password)
    page.get_by_role("button", name="Log in").click()


def submit(pages, path, **fields):
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', pages.get(path).text))
    reply = pages.post(path, data=hidden | fields)
    assert reply.is_redirect, reply.text
