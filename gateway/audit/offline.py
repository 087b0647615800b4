"""`audit verify` on files. It needs no Django, database or data folder, and holds one entry in memory at a time."""

import json
import sys
from argparse import ArgumentParser, Namespace
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from gateway.audit.chain import EntryFields, Verification, salted_digest, verify_chain
from gateway.audit.checkpoints.notes import TreeHead, Unreadable, Untrusted, VerifierKey, open_checkpoint
from gateway.audit.receipt_format import Disclosed, Exported, Receipt, open_receipt
from gateway.policy.visible import visible

HELP = "Check the log, an export or a receipt, and name the first bad entry."
CHECK_FAILED, BAD_INPUT = 1, 2
MIB = 1024 * 1024
LONGEST_LINE, LARGEST_NOTE, LARGEST_RECEIPT = 16 * MIB, MIB, 256 * MIB


class NotVerified(Exception):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def add_arguments(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("file", type=Path, nargs="?", metavar="FILE", help="the same as --log")
    subject.add_argument("--log", type=Path, metavar="FILE", help="an export, in place of the database")
    subject.add_argument("--receipt", type=Path, metavar="FILE", help="a receipt, in place of the log")
    parser.add_argument("--key", action="append", default=[], help="a verifier key, or a file of them; repeatable")
    parser.add_argument(
        "--checkpoint", type=Path, action="append", default=[], metavar="FILE", help="a checkpoint; repeatable"
    )


def parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog="govsite audit verify", description=HELP)
    add_arguments(parser)
    return parser.parse_args(arguments)


def is_offline(options: Namespace) -> bool:
    return bool(options.file or options.log or options.receipt)


def main(options: Namespace) -> int:
    try:
        print(*map(visible, verify_files(options)), sep="\n")
    except NotVerified as error:
        print(f"govsite: {visible(str(error))}", file=sys.stderr)
        return error.status
    return 0


def verify_files(options: Namespace) -> list[str]:
    """The report, if everything verifies."""
    if options.receipt:
        return _verify_receipt(options)
    against, path = checkpoints_in(options), options.log or options.file
    with _reading(path), path.open("rb") as file:
        export = _Export(file)
        result = verify_chain(export.lines(), export.payload_fault, against=against)
    return report(result, against) + [f"Payloads that match their digests: {export.payloads}."] * export.has_payloads


class _Export:
    """Its lines are all entries, or all records of an entry and its payload."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._payload: Disclosed | None = None
        self.has_payloads, self.payloads = False, 0

    def lines(self) -> Iterator[bytes]:
        line = self._file.readline(LONGEST_LINE)
        self.has_payloads = line.removeprefix(BOM_UTF8).startswith(b'{"line":')
        while line:
            # No entry starts with a BOM or ends with a CR, so one that an editor added is no part of it.
            line = line.removeprefix(BOM_UTF8).rstrip(b"\r\n")
            yield self._entry_in(line) if self.has_payloads else line
            line = self._file.readline(LARGEST_RECEIPT if self.has_payloads else LONGEST_LINE)

    def payload_fault(self, entry: EntryFields) -> str:
        if self._payload is None:
            return ""
        self.payloads += 1
        with suppress(ValueError):
            if salted_digest(self._payload.salt, self._payload.body) == entry.digest:
                return ""
        return f"Entry {entry.seq} has a payload that does not match its digest."

    def _entry_in(self, line: bytes) -> bytes:
        try:
            record = Exported.model_validate_json(line)
        except ValidationError:
            return b""
        self._payload = record.payload
        return record.line.encode()


def checkpoints_in(options: Namespace) -> list[TreeHead]:
    if bool(options.key) != bool(options.checkpoint):
        raise NotVerified("--key and --checkpoint go together: a checkpoint counts only if a key signed it.", BAD_INPUT)
    keys, heads = _keys_in(options), []
    for path in options.checkpoint:
        with _reading(path):
            heads.append(open_checkpoint(_text_of(path, LARGEST_NOTE).rstrip("\n") + "\n", keys))
    return heads


def report(result: Verification, against: Sequence[TreeHead]) -> list[str]:
    if not result:
        raise NotVerified(f"The log does not verify. {result.fault}", CHECK_FAILED)
    covered = max((head.size for head in against), default=0)
    signed = f"Checkpoints cover the first {covered}. The {result.entries - covered} after them are only chained."
    return [
        f"The log verifies: {result.entries} {'entry' if result.entries == 1 else 'entries'}.",
        f"Head: {result.head}",
        signed if against else "No checkpoint was checked, so a log that was cut short or rewritten would verify too.",
    ]


def _verify_receipt(options: Namespace) -> list[str]:
    if not options.key or options.checkpoint:
        raise NotVerified("--receipt needs --key, and no --checkpoint: a receipt holds its own.", BAD_INPUT)
    keys = _keys_in(options)
    with _reading(options.receipt):
        try:
            receipt = Receipt.model_validate_json(_text_of(options.receipt, LARGEST_RECEIPT))
        except ValidationError:
            raise Unreadable("is not a receipt, as `govsite audit receipt` prints it") from None
        head, entries = open_receipt(receipt, keys)
    lines = [
        f"The receipt for {receipt.id} verifies: {len(entries)} of the first {head.size} entries of {head.origin}."
    ]
    for entry in entries:
        fields = {name: value for name, value in entry.items() if name not in ("seq", "prev", "at", "kind", "digest")}
        said = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
        lines.append(f"#{entry['seq']} {entry.get('at')} {entry.get('kind')} {said}")
    return lines


def _keys_in(options: Namespace) -> list[VerifierKey]:
    keys = []
    for given in options.key:
        try:
            keys.append(VerifierKey.parse(given.strip()))
        except Unreadable:
            # It is not quoted, in case it is the signing key.
            with _reading("A --key, taken as a file's name since it is no verifier key,"):
                keys.extend(map(VerifierKey.parse, _text_of(Path(given), LARGEST_NOTE).split() or [""]))
    return keys


def _text_of(path: Path, limit: int) -> str:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise Unreadable(f"is larger than {limit // MIB} MiB")
    return text


@contextmanager
def _reading(what: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"Cannot read {what}:" if isinstance(what, Path) else f"{what} cannot be read:"
        raise NotVerified(f"{problem} {error.strerror}.", BAD_INPUT) from None
    except UnicodeError:
        raise NotVerified(f"{what} is not UTF-8. Save it as UTF-8.", BAD_INPUT) from None
    except Unreadable as error:
        raise NotVerified(f"{what} {error}.", BAD_INPUT) from None
    except Untrusted as error:
        raise NotVerified(f"{what} does not verify: it {error}.", CHECK_FAILED) from None
