from typing import Any

from django.core.management.base import CommandParser
from django.core.management.commands import check

from gateway import deploy_checks  # noqa: F401


class Command(check.Command):
    help = "Check the settings. With --deploy, list what to put right before serving a network, and exit 1 if any."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.set_defaults(fail_level=None)

    def handle(self, *app_labels: Any, **options: Any) -> None:
        options["fail_level"] = options["fail_level"] or ("WARNING" if options["deploy"] else "ERROR")
        super().handle(*app_labels, **options)
