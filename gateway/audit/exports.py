"""Entries as an export holds them, a few at a time however many there are."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from itertools import chain

from gateway.audit.chain import entry_hash, parsed
from gateway.audit.index.search import Search
from gateway.audit.index.text import vote_in
from gateway.audit.receipt_format import Disclosed, Exported
from gateway.audit.stored import pages, stored_payloads
from gateway.models import AuditEntry, Payload
from gateway.policy.visible import visible

COLUMNS = (
    *("seq", "at", "kind", "actor", "agent", "run", "tool", "verdict", "reason", "rule", "status", "state"),
    *("approval", "action", "policy"),
)
# A spreadsheet would spill what does not fit a cell into the next row, where it could be taken for a formula.
LONGEST_CELL = 16_000
# With their full-width forms, which some spreadsheets take for them.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A payload can be as large as a result.
_PAYLOADS_AT_ONCE = 20

Page = list[tuple[int, bytes]]


def matching_lines(search: Search, first: int, last: int) -> Iterator[Page]:
    if search == Search():
        # From the very start, so that an export does not hide a row that was put before the first entry.
        return pages(AuditEntry.objects.filter(seq__lte=last), after=first - 1 if first > 1 else None)
    steps = search.every_match(first, last)
    return chain.from_iterable(pages(AuditEntry.objects.filter(seq__in=numbers)) for numbers in steps)


def cell(value: object) -> str:
    """Text that no spreadsheet runs as a formula."""
    text = visible(value if isinstance(value, str) else json.dumps(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


def as_lines(source: Iterator[Page], payloads: bool) -> Iterator[bytes]:
    if not payloads:
        return (b"".join(line + b"\n" for _, line in rows) for rows in source)
    return (b"".join(_record(line, found.get(seq)) for seq, line in rows) for rows, found in _with_payloads(source))


def as_csv(source: Iterator[Page], payloads: bool) -> Iterator[bytes]:
    # Without a BOM, Excel reads UTF-8 as the locale's encoding.
    yield _csv_of([[*COLUMNS, "hash", "line", "person", "vote", *["payload"] * payloads]]).encode("utf-8-sig")
    if not payloads:
        yield from (_csv_of([_cells(seq, line) for seq, line in rows]).encode() for rows in source)
        return
    for rows, found in _with_payloads(source):
        yield _csv_of([[*_cells(seq, line), _payload_cell(found.get(seq))] for seq, line in rows]).encode()


FORMATS: dict[str, Callable[[Iterator[Page], bool], Iterator[bytes]]] = {"jsonl": as_lines, "csv": as_csv}


def _with_payloads(source: Iterator[Page]) -> Iterator[tuple[Page, dict[int, Payload]]]:
    for page in source:
        for start in range(0, len(page), _PAYLOADS_AT_ONCE):
            rows = page[start : start + _PAYLOADS_AT_ONCE]
            yield rows, {payload.seq: payload for payload in stored_payloads([seq for seq, _ in rows])}


def _record(line: bytes, payload: Payload | None) -> bytes:
    disclosed = Disclosed(salt=payload.salt, body=payload.body) if payload else None
    record = Exported(line=line.decode(errors="replace"), payload=disclosed)
    return record.model_dump_json(exclude_none=True).encode() + b"\n"


def _cells(seq: int, line: bytes) -> list[str]:
    entry = parsed(line) or {"seq": seq}
    fields = [cell(entry.get(name, "")) for name in COLUMNS]
    return [
        *fields,
        entry_hash(line),
        cell(line.decode(errors="replace")),
        cell(entry.get("person", "")),
        vote_in(entry),
    ]


def _payload_cell(payload: Payload | None) -> str:
    text = cell(payload.body[: LONGEST_CELL + 1]) if payload else ""
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def _csv_of(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
