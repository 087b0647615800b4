from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from gateway.backup.saving import back_up
from gateway.management.base import GovsiteCommand


class Command(GovsiteCommand):
    help = "Write the whole database to one file, which restores on SQLite or PostgreSQL. Gateways can go on serving."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that does not exist yet")

    def handle(self, *args: Any, **options: Any) -> None:
        head = back_up(options["file"])
        self.say(f"Wrote {options['file']}, with the log up to entry {head.seq}.")
        self.say(f"Head: {head.hash}")
        self.note("The encryption key is not in it, and a restore needs that too. Keep a copy in another place.")
