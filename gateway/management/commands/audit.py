from argparse import Namespace
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from gateway.audit import offline
from gateway.audit.checkpoints import signing
from gateway.audit.checkpoints.delivery import Undelivered, deliver
from gateway.audit.checkpoints.keyring import CannotSign
from gateway.audit.checkpoints.signing import verify_installation
from gateway.audit.exports import FORMATS, matching_lines
from gateway.audit.index.following import catch_up
from gateway.audit.log import read_head
from gateway.audit.receipts import receipt_for
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand, duration, text
from gateway.notifications.sending import send_unless_served
from gateway.runtime.jobs import erasure
from gateway.web.audit.filters import Filters

_FILTERS = {field.name: "--text" if field.name == "q" else f"--{field.name}" for field in Filters().visible_fields()}


class Command(GovsiteCommand):
    help = "The hash-chained log of every call, vote and policy change."

    def add_arguments(self, parser: CommandParser) -> None:
        offline.add_arguments(self.subcommand(parser, "verify", self.verify, offline.HELP))
        export = self.subcommand(
            parser, "export", self.export, "Print each entry on a line, as the bytes that were hashed."
        )
        for name, option in _FILTERS.items():
            export.add_argument(option, dest=name, type=text, default="", metavar=option[2:].upper())
        export.add_argument("--payloads", action="store_true", help="with arguments, results and notes")
        export.add_argument("--format", choices=FORMATS, default="jsonl", dest="suffix", help="default jsonl")
        self.subcommand(parser, "checkpoint", self.checkpoint, "Sign the log as it stands. Print and deliver the note.")

        key = self.subcommand(parser, "key", self.key, "Print the key that verifies checkpoints.")
        key.add_argument("--all", action="store_true", dest="retired", help="the retired keys too")
        key.add_argument("--rotate", action="store_true", help="first replace the signing key")
        key.add_argument("--new-origin", action="store_true", help="with --rotate: start a new series of checkpoints")

        receipt = self.subcommand(
            parser, "receipt", self.receipt, "Print the proof of an action, approval or allowance."
        )
        receipt.add_argument("subject", type=text, metavar="ID", help="its id")
        receipt.add_argument("--no-payloads", action="store_false", dest="payloads", help="leave out what was sent")

        erase = self.subcommand(parser, "erase", self.erase, "Erase stored arguments, results and notes, for good.")
        scope = erase.add_mutually_exclusive_group(required=True)
        scope.add_argument("--older-than", type=duration, metavar="DURATION", help="such as 90d")
        scope.add_argument("--run", type=text, metavar="ID", help="those of one run")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            super().handle(*args, **options)
        except offline.NotVerified as error:
            raise Failure(str(error), error.status) from None
        except CannotSign as error:
            send_unless_served()
            raise Failure(str(error), CHECK_FAILED) from None
        except Undelivered as error:
            raise Failure(str(error), CHECK_FAILED) from None
        except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
            raise Failure(f"Cannot use {error.filename}: {error.strerror}.") from None

    def verify(self, **given: Any) -> None:
        options = Namespace(**given)
        if offline.is_offline(options):
            report = offline.verify_files(options)
        else:
            result, against = verify_installation(offline.checkpoints_in(options))
            if not result:
                send_unless_served()
            report = offline.report(result, against)
        for line in report:
            self.say(line)

    def export(self, *, payloads: bool = False, suffix: str = "jsonl", **options: Any) -> None:
        form = Filters({name: options.get(name) for name in _FILTERS})
        if not form.is_valid():
            raise Failure("\n".join(f"{_FILTERS[name]}: {errors[0]}" for name, errors in form.errors.items()))
        head = read_head().seq
        first, last = form.span(head)
        if form.search.needs_index and catch_up():
            raise Failure("The log could not be indexed, so nothing was exported.", CHECK_FAILED)
        chunks = FORMATS[suffix](matching_lines(form.search, first, min(last, head)), payloads)
        self._print_exactly(line for chunk in chunks for line in chunk.split(b"\n")[:-1])

    def checkpoint(self, **_: Any) -> None:
        checkpoint = signing.make()
        self._print_exactly(checkpoint.note.encode().splitlines())
        deliver(checkpoint)

    def key(self, *, retired: bool, rotate: bool, new_origin: bool, **_: Any) -> None:
        if new_origin and not rotate:
            raise Failure("--new-origin replaces the key, so it needs --rotate.")
        if rotate:
            signing.rotate(self.actor, new_origin=new_origin)
            self.note("Give this key to your auditors, who keep the old one for earlier checkpoints.")
        for key in signing.current_keys().verifiers[: None if retired else 1]:
            self.say(str(key))

    def receipt(self, *, subject: str, payloads: bool, **_: Any) -> None:
        if (receipt := receipt_for(subject, payloads=payloads)) is None:
            raise Failure(f"There is no action or approval with the id {subject}.")
        self._print_exactly(receipt.model_dump_json(indent=2, exclude_none=True).encode().split(b"\n"))

    def erase(self, *, older_than: timedelta | None, run: str, **_: Any) -> None:
        if older_than:
            now = timezone.now()
            counts = erasure.erase_older(now - min(older_than, timedelta(seconds=now.timestamp())), actor=self.actor)
        else:
            counts = erasure.erase_run(run, actor=self.actor)
        self.say(f"Erased: {', '.join(f'{name} {count}' for name, count in counts.items()) or 'nothing'}.")
        unfinished = erasure.unfinished()
        if kept := (unfinished if older_than else unfinished.filter(run=run)).count():
            self.say(f"Unfinished actions, which keep their data: {kept}.")

    def _print_exactly(self, output: Iterable[bytes]) -> None:
        if self.stdout.isatty():
            for line in output:
                self.say(line.decode(errors="backslashreplace"))
        elif binary := getattr(self.stdout, "buffer", None):
            # Beneath the text layer, which would apply the locale's encoding and the platform's line ends.
            binary.writelines(line + b"\n" for line in output)
            binary.flush()
        else:
            for line in output:
                self.stdout.write(f"{line.decode()}\n")
