import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management.base import CommandParser

from gateway.identity import people
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.management.passwords import piped_password, typed_password
from gateway.policy.values import JsonObject
from gateway.setup import first_setup
from gateway.setup.client_configs import ClientConfig, read_client_config
from gateway.setup.first_setup import OFF, Proposal

_LOCAL_URL = "http://127.0.0.1:8000"
_MODES = ("read", "write", OFF)


class Command(GovsiteCommand):
    help = "From a client's config file to a working set-up: a policy, an approver, a key and the client's new config."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("config", type=Path, metavar="CONFIG", help="the file that holds the client's mcpServers")
        add("--agent", type=text, required=True, metavar="NAME", help="a name for the client's credential")
        add("--user", type=text, required=True, metavar="NAME", help="the person who will approve its writes")
        add("--policy", type=Path, default=Path("policy.yaml"), metavar="FILE", help="to write; default policy.yaml")
        add("--url", type=text, default="", help=f"where the gateway will be served; default {_LOCAL_URL}")
        add("--skip", action="append", default=[], metavar="NAME", help="leave this entry out; may be repeated")
        add("--yes", "-y", action="store_true", help="accept the proposed modes without asking")
        add("--password-stdin", action="store_true", help="read the password from stdin's first line")
        add("--json", action="store_true", dest="as_json", help="print the result as one JSON object")

    def handle(self, *args: Any, **options: Any) -> None:
        agent, path, url = options["agent"], options["policy"], _address(options["url"])
        config = read_client_config(options["config"], skip=tuple(options["skip"]))
        first_setup.check_start(config.servers, agent, path)
        people.check_new_name(options["user"])
        password = piped_password() if options["password_stdin"] else ""

        self.note(f"Asking for the tools of {', '.join(config.servers)}.")
        proposals = first_setup.propose(config.servers)
        self.show(proposals)
        if not options["yes"]:
            self.confirm(proposals)

        generated = "" if password or sys.stdin.isatty() else people.new_password()
        password = password or generated or typed_password()
        user, key = first_setup.set_up(
            config.servers, proposals, path=path, agent=agent, user=options["user"], password=password, actor=self.actor
        )
        result = {
            "policy": str(path.absolute()),
            "url": url,
            "user": user.username,
            "password": generated or None,
            "key": key,
            "replaces": list(config.servers),
            "left_out": config.left_out,
            **_client_configs(config, url, key),
        }
        if options["as_json"]:
            self.print_json(result)
        else:
            self.report(result, options["config"], admin=user.is_staff)

    def show(self, proposals: dict[str, Proposal]) -> None:
        width = max(map(len, proposals), default=0)
        self.note()
        for name, proposal in proposals.items():
            fault = f" (its {proposal.fault})" if proposal.fault else ""
            self.note(f"  {proposal.mode:5}  {name:{width}}  {proposal.server}{fault}")
        self.note()
        self.note("A read runs at once, and a write waits for approval. These modes rest on what the servers claim.")

    def confirm(self, proposals: dict[str, Proposal]) -> None:
        while True:
            self.note("Type y to accept them, n to stop, or a change such as `write TOOL` or `off TOOL TOOL`.")
            line = sys.stdin.readline()
            match line.split():
                case [answer] if answer.lower() in ("y", "yes"):
                    return
                case [answer] if answer.lower() in ("n", "no"):
                    raise Failure("Stopped. Nothing has changed.")
                case [mode, *names] if mode in _MODES and names and all(_free(proposals.get(n)) for n in names):
                    for name in names:
                        proposals[name].mode = mode
                    self.show(proposals)
                case _ if not line or not sys.stdin.isatty():
                    # A script's misspelt change must not be passed over on the way to its `y`.
                    raise Failure("The modes were not confirmed, so nothing has changed. To accept them, add --yes.")
                case [_, *_]:
                    self.note(f"A change is one of {', '.join(_MODES)}, then names of sound tools from the list.")

    def report(self, result: JsonObject, config: Path, *, admin: bool) -> None:
        self.say(f"Wrote and applied {result['policy']}, with a lock file beside it.")
        self.say(f"{result['user']} approves writes{' and is the admin' if admin else ''}, at {result['url']}/")
        if result["password"]:
            self.say(f"Password, shown only once: {result['password']}")
        self.say()
        self.say(f"In {config}, REPLACE {', '.join(result['replaces'])} with one of these. The key is shown only once.")
        self.say("An old entry that stays lets the agent go round Govsite.")
        for kind, clients in (("http", "Claude Code, Cursor, VS Code"), ("stdio", "Claude Desktop")):
            self.say()
            self.say(f"For a client that speaks {kind} ({clients}):")
            self.print_json(result[kind])
        self.say()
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


def _free(proposal: Proposal | None) -> bool:
    return proposal is not None and proposal.fault is None


def _address(given: str) -> str:
    url = given.rstrip("/").removesuffix("/mcp") or settings.GOVSITE_PUBLIC_URL or _LOCAL_URL
    with suppress(ValueError):
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0 and not address.path:
            return url
    raise Failure(f"--url is {given!r}. Give an address such as {_LOCAL_URL}.")


def _client_configs(config: ClientConfig, url: str, key: str) -> JsonObject:
    http = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
    # In full, since a desktop client does not have the shell's PATH.
    stdio = {
        "command": sys.executable,
        "args": ["-m", "govsite", "stdio"],
        "env": {"GOVSITE_URL": url, "GOVSITE_KEY": key},
    }
    return {"http": {config.section: {"govsite": http}}, "stdio": {config.section: {"govsite": stdio}}}
