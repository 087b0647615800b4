import json
import logging
import os
import shlex
import socket
import sys
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection

from gateway.demo.installation import LOGINS, Installation, install
from gateway.demo.samples import send_samples
from gateway.management.base import Failure, GovsiteCommand
from gateway.management.serving import serve

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
# It reads, and its writes wait, so one config shows both.
FEATURED_AGENT = "reporter"


class Command(GovsiteCommand):
    help = "Set up and serve the examples, in a data folder of their own. Running it again keeps its data."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default 8000")

    def handle(self, *args: Any, **options: Any) -> None:
        _check_port(options["port"])
        self.note("Starting the demo...")
        installation = install(settings.GOVSITE_HOME)
        serve(HOST, options["port"], on_ready=partial(self._welcome, installation))

    def _welcome(self, installation: Installation, url: str) -> None:
        try:
            send_samples(url, installation.keys)
        except Exception:
            logger.exception("The sample calls did not all go through, so some pages may be empty")
        finally:
            connection.close()
        self.say(f"The Govsite demo is at {url}/")
        self.say()
        logins = [
            {"login": login.name, "password": installation.passwords[login.name], "role": login.purpose}
            for login in LOGINS
        ]
        self.table(logins, ["login", "password", "role"], indent="  ")
        self.say()
        self.table([{"agent": a, "key": key} for a, key in installation.keys.items()], ["agent", "key"], indent="  ")
        if installation.keys:
            agent = FEATURED_AGENT if FEATURED_AGENT in installation.keys else min(installation.keys)
            self._show_configs(url, agent, installation.keys[agent])
        self.say()
        self.say("To use other commands on the demo's data:")
        self.say(f"  export GOVSITE_HOME={shlex.quote(str(settings.GOVSITE_HOME))}")
        self.say()
        self.say(f"Log in as approver at {url}/approvals/ to see what is waiting. Ctrl-C stops the demo.")
        self.stdout.flush()

    def _show_configs(self, url: str, agent: str, key: str) -> None:
        over_http = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
        over_stdio = {
            "command": sys.executable,
            "args": ["-m", "govsite", "stdio"],
            "env": {"GOVSITE_URL": url, "GOVSITE_KEY": key},
        }
        for lead, server in (
            (f"To connect an MCP client as {agent}, paste this into its config:", over_http),
            ("Or, if the client speaks only stdio:", over_stdio),
        ):
            self.say()
            self.say(lead)
            self.say("  " + json.dumps({"mcpServers": {"govsite": server}}))


def _check_port(port: int) -> None:
    """Before anything is set up, since what holds the port may be a demo that is serving this very folder."""
    if not 1 <= port <= 65535:
        raise Failure(f"{port} is not a port. Give --port a number from 1 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Failure(f"Cannot listen on {HOST}:{port}: {reason}. Choose another port with --port.") from None
