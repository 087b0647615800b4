from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from gateway.backup.loading import LogDamaged, restore
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand
from gateway.management.commands.restored import report


class Command(GovsiteCommand):
    help = "Fill an empty installation from a backup of this or an earlier version. Unfinished work becomes unknown."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="what `govsite backup` wrote")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            doubts = restore(options["file"], self.actor)
        except LogDamaged as error:
            raise Failure(str(error), CHECK_FAILED) from None
        self.say(f"Restored {options['file']}. The log verifies.")
        report(self, doubts)
