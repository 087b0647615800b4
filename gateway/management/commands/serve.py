from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from gateway.management.base import Failure, GovsiteCommand
from gateway.management.serving import serve
from gateway.notifications.scanner import remember_address
from gateway.notifications.sending import send_unless_served
from gateway.registry.in_force import PolicyTampered


class Command(GovsiteCommand):
    help = "Serve the dashboard and the gateway."
    requires_system_checks = ["govsite"]

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default 127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="the port (default 8000; 0 picks a free one)")
        parser.add_argument("--workers", type=int, default=1, help="how many processes serve (default 1)")

    def handle(self, *args: Any, **options: Any) -> None:
        if not 1 <= options["workers"] <= 64:
            raise Failure("--workers must be from 1 to 64.")
        if options["host"] not in ("127.0.0.1", "localhost", "::1") and not settings.GOVSITE_PUBLIC_URL:
            self.note("Requests for any host name but localhost are refused until you set GOVSITE_PUBLIC_URL.")
        try:
            serve(options["host"], options["port"], options["workers"], self._announce)
        except (Failure, PolicyTampered):
            send_unless_served()
            raise

    def _announce(self, address: str) -> None:
        remember_address(address)
        address = settings.GOVSITE_PUBLIC_URL or address
        self.say(f"Dashboard: {address}/")
        self.say(f"MCP:       {address}/mcp")
        self.stdout.flush()
