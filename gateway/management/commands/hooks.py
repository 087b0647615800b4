"""`govsite hooks`: a coding agent's own shell and editor."""

import re
from argparse import ArgumentTypeError
from typing import Any

from django.core.management.base import CommandParser

from gateway.identity.people import find_person
from gateway.management.base import GovsiteCommand, text
from gateway.policy.written.specs import DEFAULT_APPROVERS
from gateway.registry.address import dashboard_address
from gateway.registry.in_force import current_policy
from gateway.setup.hook_settings import CLIENTS, settings_for
from gateway.setup.hook_settings.form import Settings
from gateway.setup.hooking import Hooked, add_hooks
from gateway.setup.workspaces import project_folder


class Command(GovsiteCommand):
    help = "Govern a coding agent's own shell and editor, through its client's hooks."

    def add_arguments(self, parser: CommandParser) -> None:
        add = self.subcommand(parser, "add", self.add, "Add a client's tools, rules and a key. Print its settings.")
        add.add_argument("client", choices=CLIENTS, metavar="CLIENT", help=", ".join(CLIENTS))
        add.add_argument("--agent", type=text, required=True, metavar="NAME", help="it is made if need be")
        add.add_argument("--folder", type=text, required=True, metavar="DIR", help="the project, where the client runs")
        add.add_argument("--person", type=text, metavar="NAME", help="the key calls in this user's name")
        add.add_argument("--url", type=_address, help="the gateway's address, as the client reaches it")
        add.add_argument("--program", type=text, default="", metavar="PATH", help="govsite, where the client runs")
        add.add_argument("--managed", action="store_true", help="print the settings that an admin installs")
        add.add_argument("--skip-prompts", action="store_true", help="the client stops asking as well")
        add.add_argument("--json", action="store_true", dest="as_json", help="print the key and settings as JSON")

    def add(self, *, client: str, agent: str, folder: str, url: str | None, as_json: bool, **options: Any) -> None:
        person = None if options["person"] is None else find_person(options["person"])
        hooked = add_hooks(client, agent, project_folder(folder), actor=self.actor, person=person)
        chosen = {name: options[name] for name in ("managed", "skip_prompts", "program")}
        found = settings_for(client, url=url or dashboard_address(), hold=hooked.hold, **chosen)
        for line in hooked.changes or [f"{agent} has this client and folder already, so only the key is new."]:
            self.note(line)
        for warning in hooked.warnings:
            self.note(f"Warning: {warning}")
        notes = [*found.notes, *_next_steps(agent, hooked)]
        if as_json:
            settings = next(iter(found.files.values()))
            told = {"key": hooked.key, "settings": settings, "files": found.texts, "key_file": found.key_file}
            self.print_json(told | {"notes": notes})
        else:
            self._show(hooked.key, found, notes)

    def _show(self, key: str, found: Settings, notes: list[str]) -> None:
        self.note()
        self.say(f"Put this key in {found.key_file}, with mode 600. It is shown only once.")
        self.say(key)
        for path, content in found.texts.items():
            for line in ("", f"Add this to {path}:", *content.splitlines()):
                self.say(line)
        for line in ("", *notes):
            self.say(line)


def _address(argument: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", text(argument)):
        raise ArgumentTypeError("give the gateway's address, such as https://govsite.example.com")
    return argument.rstrip("/")


def _next_steps(agent: str, hooked: Hooked) -> list[str]:
    steps = []
    if not hooked.hold:
        steps.append(f"{agent} has no hold, so it must repeat a call once that is approved. Give it `hold: 4m`.")
    if not current_policy().members(DEFAULT_APPROVERS):
        steps.append(f"Nobody can approve yet. Run `govsite users add NAME --group {DEFAULT_APPROVERS}`.")
    if hooked.file and hooked.changes:
        steps.append(
            f"Applying {hooked.file} again would undo this. Bring that file up to date from `govsite policy export`."
        )
    return [*steps, "The client's tools work only while `govsite serve` runs."]
