from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from gateway.audit.chain import Verification, verify_chain
from gateway.audit.log import read_head
from gateway.audit.stored import lines, verify_log
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand


class Command(GovsiteCommand):
    help = "The hash-chained log of every call, vote and policy change."

    def add_arguments(self, parser: CommandParser) -> None:
        verify = self.subcommand(parser, "verify", self.verify, "Check the log, and name the first bad entry.")
        verify.add_argument("file", type=Path, nargs="?", metavar="FILE", help="an export, in place of the database")
        self.subcommand(parser, "export", self.export, "Print each entry on a line, as the bytes that were hashed.")

    def verify(self, *, file: Path | None, **_: Any) -> None:
        result = verify_log() if file is None else _verify_export(file)
        if not result:
            raise Failure(f"The log does not verify. {result.fault}", CHECK_FAILED)
        self.say(f"The log verifies: {result.entries} {'entry' if result.entries == 1 else 'entries'}.")
        self.say(f"Head: {result.head}")

    def export(self, **_: Any) -> None:
        entries = lines(through=read_head().seq)
        if self.stdout.isatty():
            for line in entries:
                self.say(line.decode(errors="backslashreplace"))
        elif binary := getattr(self.stdout, "buffer", None):
            # Beneath the text layer, which would apply the locale's encoding and the platform's line ends.
            binary.writelines(line + b"\n" for line in entries)
            binary.flush()
        else:
            for line in entries:
                self.stdout.write(line.decode())


def _verify_export(path: Path) -> Verification:
    try:
        with path.open("rb") as file:
            # No entry starts with a BOM or ends with a CR, so one that an editor added is no part of it.
            return verify_chain(line.removeprefix(BOM_UTF8).rstrip(b"\r\n") for line in file)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
