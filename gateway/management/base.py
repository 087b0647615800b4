"""What Govsite's commands share: subcommands, exit statuses, and output that is safe to put on a terminal."""

import getpass
import json
import os
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder

from gateway.models.sealing import SealError
from gateway.policy.problems import PolicyError
from gateway.policy.visible import visible
from gateway.policy.written.durations import parse_duration
from gateway.refusals import Refused
from gateway.registry.in_force import PolicyTampered

CHECK_FAILED = 1
BAD_INPUT = 2
INTEGRITY_FAILURE = 4

Row = Mapping[str, Any]


class Failure(CommandError):
    """Ends the command with a message on stderr and an exit status."""

    def __init__(self, message: str, status: int = BAD_INPUT) -> None:
        super().__init__(visible(message, keep="\n"), returncode=status)


class GovsiteCommand(BaseCommand):
    """Either override `handle`, or call `subcommand` from `add_arguments`. Handlers take the options by keyword."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }
    _subcommands: Any = None

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self._subcommands = None
        return super().create_parser(prog_name, subcommand, **kwargs)

    def subcommand(
        self, parser: CommandParser, name: str, handler: Callable[..., None], help: str, *, listing: bool = False
    ) -> CommandParser:
        """Add a subcommand and return its parser. A listing takes `--json`, which arrives as `as_json`."""
        if self._subcommands is None:
            self._subcommands = parser.add_subparsers(dest="subcommand", required=True)
        child: CommandParser = self._subcommands.add_parser(name, help=help, description=help)
        child.set_defaults(handler=handler)
        if listing:
            add_json_option(child)
        return child

    def handle(self, *args: Any, **options: Any) -> None:
        options.pop("handler")(**options)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except (Refused, PolicyError, SealError) as error:
            raise Failure(str(error)) from error
        except PolicyTampered as error:
            raise Failure(str(error), INTEGRITY_FAILURE) from error

    @cached_property
    def actor(self) -> str:
        """Who the log says did it."""
        try:
            return f"host:{visible(getpass.getuser())[:100]}"
        except (KeyError, OSError):
            # A container may run as a user who has no name.
            return f"host:{os.getuid()}"

    def say(self, line: str = "") -> None:
        """One line on stdout."""
        self.stdout.write(visible(line))

    def note(self, line: str = "") -> None:
        """One line on stderr, for a person, where a script is reading stdout."""
        self.stderr.write(visible(line), style_func=str)

    def print_json(self, value: object) -> None:
        self.stdout.write(visible(json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2), keep="\n"))

    def listing(self, rows: Iterable[Row], columns: Sequence[str], *, as_json: bool, empty: str) -> None:
        """The whole rows as a JSON array, or their `columns` as a table. `empty` says what to do first."""
        rows = list(rows)
        if as_json:
            self.print_json(rows)
        elif rows:
            self.table(rows, columns)
        else:
            self.say(empty)

    def table(self, rows: Iterable[Row], columns: Sequence[str], *, indent: str = "") -> None:
        lines = [[column.replace("_", " ").upper() for column in columns]]
        lines.extend([visible(cell(row[column])) for column in columns] for row in rows)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.say(indent + "  ".join(map(str.ljust, line, widths)).rstrip())


def add_json_option(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", dest="as_json", help="print a JSON array")


def text(argument: str) -> str:
    """An argument type for what will be stored or looked up: a shell can pass bytes that are not text."""
    try:
        argument.encode()
    except UnicodeEncodeError:
        raise ArgumentTypeError("is not valid UTF-8") from None
    return argument


def duration(argument: str) -> timedelta:
    try:
        seconds = parse_duration(argument)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if not seconds:
        raise ArgumentTypeError("the duration must be longer than 0")
    return timedelta(seconds=seconds)


def cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
        case list() | tuple():
            return ", ".join(map(cell, value))
    return str(value)
