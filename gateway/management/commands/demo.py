import asyncio
import json
import logging
import os
import shlex
import signal
import socket
import sys
from concurrent.futures import Future
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection

from gateway.demo import race
from gateway.demo.installation import LOGINS, Installation, install, install_for_check
from gateway.demo.samples import send_samples
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand
from gateway.management.serving import serve
from gateway.notifications.scanner import remember_address
from gateway.runtime.state.replies import text_of

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
# It reads, and its writes wait, so one config shows both.
FEATURED_AGENT = "reporter"


class Command(GovsiteCommand):
    help = "Set up and serve the examples, in a data folder of their own. Running it again keeps its data."

    def add_arguments(self, parser: CommandParser) -> None:
        # The console script looks for --check as it is spelt here, to choose the data folder.
        parser.allow_abbrev = False
        parser.add_argument("--port", type=int, default=8000, help="default 8000")
        parser.add_argument(
            "--check",
            action="store_true",
            help="play the funds example's race and safe case, in a temporary folder and on a free port, then exit",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["check"]:
            self._check()
            return
        _check_port(options["port"])
        self.note("Starting the demo...")
        installation = install(settings.GOVSITE_HOME)
        serve(HOST, options["port"], on_ready=partial(self._welcome, installation))

    def _check(self) -> None:
        key = install_for_check(settings.GOVSITE_HOME, race.AGENT)
        raced, safe = _serve_and_play(key)
        self._show_case(f"The race: a ${race.AMOUNT:,} transfer is sent while its screen is still running.", raced)
        self._show_case("The safe case: the same transfer is sent after its screen has come back.", safe)
        if not raced.denied_for_its_order:
            raise Failure("The check failed: the race was not denied for its unfinished screen.", CHECK_FAILED)
        if not safe.permitted:
            raise Failure("The check failed: the safe transfer did not go through.", CHECK_FAILED)
        self.say("The check passed: the race was denied, and the safe case was permitted.")

    def _show_case(self, title: str, played: race.Played) -> None:
        self.say(title)
        self.say(f"  screen    {played.screen_status}")
        self.say(f"  transfer  {json.dumps(played.decision)}")
        self.say(f"            {' '.join(text_of(played.transfer.model_dump()).split())}")
        self.say()

    def _welcome(self, installation: Installation, url: str) -> None:
        remember_address(url)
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
        self.say(f"To try OAuth, give a client {url}/mcp and no key, and log in as process-owner when it asks.")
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


def _serve_and_play(key: str) -> tuple[race.Played, race.Played]:
    played: Future[tuple[race.Played, race.Played]] = Future()

    def play_then_stop(url: str) -> None:
        try:
            played.set_result(asyncio.run(race.play(url, key)))
        except Exception as error:
            played.set_exception(error)
        signal.raise_signal(signal.SIGTERM)

    serve(HOST, 0, on_ready=play_then_stop)
    if not played.done():
        raise Failure("The check was stopped before it had finished.", CHECK_FAILED)
    return played.result()


def _check_port(port: int) -> None:
    """Before anything is set up, since what holds the port may be a demo that is serving this very folder."""
    if not 1 <= port <= 65535:
        raise Failure(f"{port} is not a port. Give --port a number from 1 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Failure(f"Cannot listen on {HOST}:{port}: {reason}. Choose another port with --port.") from None
