import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.management.base import CommandParser

from gateway.identity import people
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.management.confirming import Review, agrees
from gateway.management.passwords import piped_password, typed_password
from gateway.management.workspaces import settle_workspaces
from gateway.policy.values import JsonObject
from gateway.registry.address import dashboard_address
from gateway.registry.servers.secrets import ordinary_password_warnings
from gateway.setup import first_setup
from gateway.setup.clients.configs import ClientConfig, read_client_config
from gateway.setup.clients.gateway_entries import client_timeout, entry_text, gateway_entries, trust_settings
from gateway.setup.clients.known import Client, Source
from gateway.setup.first_policy import HOLD_SECONDS
from gateway.setup.first_start import FirstStart
from gateway.setup.proposing import propose_tools
from gateway.setup.workspaces import project_folder, workspace_of
from gateway.upstreams.tools.catalog import Listing

_LOCAL_URL = "http://127.0.0.1:8000"
_PROGRESS_SECONDS = 5


class Command(GovsiteCommand):
    help = "From a client's config file to a working set-up: a policy, an approver, a key and the client's new config."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("config", type=Path, metavar="CONFIG", help="the file that holds the client's MCP servers")
        add("--agent", type=text, required=True, metavar="NAME", help="a name for the client's credential")
        add("--user", type=text, required=True, metavar="NAME", help="the person who will approve its writes")
        add("--policy", type=Path, default=Path("policy.yaml"), metavar="FILE", help="to write; default policy.yaml")
        add("--url", type=text, default="", help=f"the gateway's address; default its last one, or {_LOCAL_URL}")
        add("--skip", action="append", default=[], metavar="NAME", help="leave this entry out; may be repeated")
        add_client_option(parser)
        add("--recommended", action="store_true", help="propose to a script what a person at a terminal is proposed")
        add("--folder", type=text, action="append", default=[], metavar="DIR", help="the project; may be repeated")
        add("--yes", "-y", action="store_true", help="accept what is proposed without asking")
        add("--password-stdin", action="store_true", help="read the password from stdin's first line")
        add("--json", action="store_true", dest="as_json", help="print the result as one JSON object")

    def handle(self, *args: Any, **options: Any) -> None:
        agent, path, url, yes = options["agent"], options["policy"], _address(options["url"]), options["yes"]
        recommended = options["recommended"] or (sys.stdin.isatty() and not yes)
        if options["folder"] and not recommended:
            raise Failure("--folder says where reads may run unasked, which only --recommended proposes. Add that.")
        folders = [project_folder(folder) for folder in options["folder"]]
        config = read_client_config(options["config"], skip=tuple(options["skip"]), client=options["client"])
        first_setup.check_start(config.servers, agent, path)
        people.check_new_name(options["user"])
        password = piped_password() if options["password_stdin"] else ""

        listed = self.list_tools(config, recommended=recommended, yes=yes)
        for name, spec in config.servers.items():
            for warning in ordinary_password_warnings(name, spec):
                self.note(warning)
        workspaces = {name: workspace_of(config.servers[name], found, folders) for name, found in listed.items()}
        proposals = propose_tools(listed, config.restrictions, recommended=recommended, workspaces=workspaces)
        settle_workspaces(self, config.servers, proposals, asking=sys.stdin.isatty() and not yes)
        review = Review(self, proposals, by_server=recommended)
        if yes:
            review.show()
        else:
            review.confirm()

        generated = "" if password or sys.stdin.isatty() else people.new_password()
        password = password or generated or typed_password()
        user, key = first_setup.set_up(
            config.servers,
            proposals,
            path=path,
            agent=agent,
            user=options["user"],
            password=password,
            actor=self.actor,
            recommended=recommended,
            instructions={name: listing.instructions for name, listing in listed.items()},
        )
        timeout = client_timeout(HOLD_SECONDS, config.servers.values())
        result = {
            "policy": str(path.absolute()),
            "url": url,
            "user": user.username,
            "password": generated or None,
            "key": key,
            "replaces": list(config.servers),
            "left_out": config.left_out,
            "client": config.source.client,
            **gateway_entries(config.source.client, url, key, timeout),
            "trust": trust_settings(config.source),
        }
        if options["as_json"]:
            self.print_json(result)
        else:
            self.report(result, config.source, admin=user.is_staff)

    def list_tools(self, config: ClientConfig, *, recommended: bool, yes: bool) -> dict[str, Listing]:
        """Those servers that fail are left out of `config`, if the user will go on without them."""
        for name, notes in config.notes.items():
            for note in notes:
                self.note(f"{name}: {note}.")
        self.note(f"Asking for the tools of {', '.join(config.servers)}.")
        start = FirstStart(config.servers)
        with closing(start.run(every=_PROGRESS_SECONDS)) as progress:
            for turn, names in enumerate(progress, 1):
                self.note(f"Still waiting for {', '.join(names)}, after {turn * _PROGRESS_SECONDS} s.")
        listed, failures = start.listed, start.failures
        if failures and not (listed and (recommended or failures.keys() <= config.optional)):
            raise start.refusal()
        for name in failures:
            for line in ["", *start.advice(name).splitlines()]:
                self.note(line)
            del config.servers[name]
            config.left_out[name] = "it did not start; add it later with `govsite servers import`"
        for name in (name for name, listing in listed.items() if listing.instructions):
            self.note(f"{name} has instructions for agents, which will be pinned in the lock file. Read them there.")
        question = f"Go on with the other {len(listed)}, without {', '.join(failures)}?"
        if failures and recommended and not yes and not agrees(self, question):
            raise Failure("Stopped. Nothing has changed.")
        return dict(sorted(listed.items(), key=lambda item: item[0] in config.optional))

    def report(self, result: JsonObject, source: Source, *, admin: bool) -> None:
        self.say(f"Wrote and applied {result['policy']}, with a lock file beside it.")
        self.say(f"{result['user']} approves writes{' and is the admin' if admin else ''}, at {result['url']}/")
        if result["password"]:
            self.say(f"Password, shown only once: {result['password']}")
        self.say()
        self.show_entries(result, source)
        self.say(
            f"A client that speaks OAuth can do without the key, and log in as {result['user']}. Someone else must"
        )
        self.say("then approve its writes, unless the policy gives the tool `self_approval: true`.")
        self.say()
        for name, reason in result["left_out"].items():
            self.say(f"{name} is left out, as {reason}.")
        address = urlsplit(result["url"])
        moved = address.hostname in ("127.0.0.1", "localhost") and address.port not in (None, 8000)
        self.say(f"Then run: govsite serve{f' --port {address.port}' if moved else ''}")

    def show_entries(self, result: JsonObject, source: Source) -> None:
        """Each stands between a line that ends with a colon and an empty line."""
        self.say("An old entry that stays lets the agent go round Govsite. The key is shown only once.")
        first, *others = ("stdio",) if source.client is Client.CLAUDE_DESKTOP else ("http", "stdio")
        self.say(f"In {source.path}, REPLACE {', '.join(result['replaces'])} with this, for {source.client.label}:")
        self.show_block(entry_text(source, result[first]))
        for kind in others:
            self.say(f"Or, to connect over {kind}, use this entry in place of the first:")
            self.show_block(entry_text(source, result[kind]))
        for file, settings in result["trust"].items():
            self.say(f"With either, so that the client leaves the asking to Govsite, add this to {file}:")
            self.print_json(settings)
            self.say()

    def show_block(self, block: str) -> None:
        for line in [*block.split("\n"), ""]:
            self.say(line)


def add_client_option(parser: CommandParser) -> None:
    meaning = "whose file it is, if its name and shape do not tell"
    parser.add_argument("--client", type=Client, choices=list(Client), help=meaning)


def _address(given: str) -> str:
    url = given.rstrip("/").removesuffix("/mcp") or dashboard_address()
    with suppress(ValueError):
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0 and not address.path:
            return url
    raise Failure(f"--url is {given!r}. Give an address such as {_LOCAL_URL}.")
