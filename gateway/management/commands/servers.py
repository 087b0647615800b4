from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from gateway.management.base import Failure, GovsiteCommand, Row, text
from gateway.management.commands.init import add_client_option
from gateway.models import Server, Tool
from gateway.policy.compiled import Policy
from gateway.policy.schema.definitions import definition_warning
from gateway.refusals import Refused
from gateway.registry.address import dashboard_address
from gateway.registry.catalog import change_advice
from gateway.registry.in_force import current_policy
from gateway.registry.servers.grants import grant_of
from gateway.registry.servers.instructions import accept_instructions, instructions_of
from gateway.registry.servers.secrets import ordinary_password_warnings
from gateway.registry.servers.sync_report import sync_report
from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.known import Client
from gateway.setup.importing import import_servers, sync_servers
from gateway.upstreams.diagnosis import SERVERS_PAGE


class Command(GovsiteCommand):
    help = "The MCP servers behind the gateway."

    def add_arguments(self, parser: CommandParser) -> None:
        register = self.subcommand(parser, "import", self.register, "Register the servers of a client's config file.")
        register.add_argument("file", type=Path, metavar="FILE")
        register.add_argument(
            "--skip", action="append", default=[], metavar="NAME", help="leave this entry out; may be repeated"
        )
        add_client_option(register)
        sync = self.subcommand(parser, "sync", self.sync, "Ask servers for their tools, and record what is new.")
        sync.add_argument("name", type=text, nargs="?", metavar="NAME", help="default: all that are switched on")
        self.subcommand(parser, "list", self.show, "List the servers.", listing=True)
        told = self.subcommand(parser, "instructions", self.instructions, "Show or accept what a server tells agents.")
        told.add_argument("name", type=text, metavar="NAME")
        told.add_argument("--accept", type=text, metavar="FINGERPRINT", help="as shown with the new text")

    def register(self, *, file: Path, skip: list[str], client: Client | None = None, **_: Any) -> None:
        config = read_client_config(file, skip=tuple(skip), client=client)
        for name, outcome in import_servers(config.servers, actor=self.actor).items():
            self.say(f"{name}: {outcome}")
            for note in config.notes[name]:
                self.say(f"  {note}")
            for restriction in config.restrictions[name]:
                self.say(f"  {restriction}: {'keep those as writes' if restriction.asks else 'leave those off'} here")
        for name, spec in config.servers.items():
            for warning in ordinary_password_warnings(name, spec):
                self.note(warning)
        for name, reason in config.left_out.items():
            self.say(f"{name}: left out, as {reason}")
        self.note("Run `govsite servers sync` to discover their tools.")
        if any(spec.url for spec in config.servers.values()):
            page = dashboard_address() + SERVERS_PAGE
            self.note(f"If one uses OAuth, first run `govsite serve`, open it at {page} and choose Connect.")

    def sync(self, *, name: str | None, **_: Any) -> None:
        results = sync_servers(name, actor=self.actor)
        if not results:
            self.say("No server is switched on. Add some with `govsite servers import FILE`.")
        for server, summary in results.items():
            if isinstance(summary, Refused):
                continue
            report = sync_report(server, summary)
            self.say(f"{server}: {report.headline}")
            for line in report.news:
                self.say(f"  {line}")
            for row in Tool.objects.filter(server__name=server, served__isnull=False):
                if about := change_advice(row.name, row.served):
                    self.say(f"  {row.name}: {about}")
            for tool in current_policy().tools.values():
                if tool.name in summary.new and tool.pin_fault:
                    self.say(f"  {tool.name} cannot be served: {tool.pin_fault}")
                elif tool.name in summary.new and (warning := definition_warning(tool.definition)):
                    self.note(f"  {tool.name}: {warning}")
            if report.advice:
                self.note(f"  {report.advice}")
            if report.new_instructions:
                self.note(f"  Nobody has accepted its instructions. See `govsite servers instructions {server}`.")
        if faults := [str(fault) for fault in results.values() if isinstance(fault, Refused)]:
            raise Failure("\n\n".join(faults))

    def instructions(self, *, name: str, accept: str | None, **_: Any) -> None:
        if accept is not None:
            accept_instructions(name, accept, actor=self.actor)
        seen = instructions_of(name)
        for heading, body in (("Agents get", seen.accepted), (f"{name} now gives", seen.offered)):
            if body is not None:
                self.say(f"{heading}:" if body else f"{heading} no instructions.")
                for line in body.splitlines():
                    self.say(f"  {line}")
        if seen.offered is not None:
            self.say(f"To accept that: govsite servers instructions {name} --accept {seen.fingerprint}")

    def show(self, *, as_json: bool, **_: Any) -> None:
        policy, seen = current_policy(), Server.objects.in_bulk(field_name="name")
        rows = [_row(name, policy, seen.get(name, Server())) for name in policy.snapshot.servers]
        empty = "There are no servers. Add some with `govsite servers import FILE`."
        self.listing(rows, ["id", "status", "tools", "tools_on", "address"], as_json=as_json, empty=empty)


def _row(name: str, policy: Policy, seen: Server) -> Row:
    spec = policy.snapshot.servers[name]
    tools = [tool for tool in policy.tools.values() if tool.spec.server == name]
    grant = grant_of(policy.snapshot, name)
    heard = "heard from" if spec.client else "up"
    return {
        "id": name,
        **spec.model_dump(mode="json"),
        "address": spec.url or spec.client or " ".join(spec.command),
        "status": "off" if not spec.active else "down" if seen.fault else heard if seen.seen_at else "not seen yet",
        "fault": seen.fault,
        "oauth": grant and ("lapsed" if grant.lapsed else "failing" if grant.fault else "connected"),
        "seen_at": seen.seen_at,
        "tools": len(tools),
        "tools_on": sum(tool.active for tool in tools),
    }
