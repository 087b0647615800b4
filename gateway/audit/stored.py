"""Reading and verifying the log as the database holds it."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from gateway.audit.chain import (
    GENESIS,
    Entry,
    EntryFields,
    Verification,
    entry_fields,
    entry_hash,
    parsed,
    salted_digest,
    verify_chain,
)
from gateway.audit.checkpoints.notes import TreeHead
from gateway.audit.log import INDEXED, Head, Kind, read_head
from gateway.audit.stored_versions import version_fault
from gateway.models import AuditEntry, Checkpoint, Payload, PolicyVersion
from gateway.models.columns import StoredBytes, StoredStart
from gateway.models.sealing import SealError, unseal
from gateway.policy.values import Json, dump

_PAGE = 1000
# A payload can be as large as a result, so one of more bytes than this is read alone, and not with its page.
_SMALL_PAYLOAD = 8192

_COLUMNS = ("seq", "kind", *INDEXED)
_columns_of = attrgetter(*_COLUMNS)
_POLICY = Kind.POLICY.value
# Plain SQL, with the time as text: the ORM's conversions would triple the cost of a walk.
_WALK = (
    "SELECT {columns}, {at}, {line}, p.salt, {sealed}, CASE WHEN {size} <= %s THEN {body} END "
    "FROM gateway_auditentry e LEFT JOIN gateway_payload p ON p.seq = e.seq "
    "WHERE e.seq >= %s AND e.seq <= %s ORDER BY e.seq LIMIT %s"
)
_DIALECTS = {
    "sqlite": {
        # A plus leaves the value as stored, and keeps the driver from converting it.
        "at": "+e.at",
        "sealed": "+p.sealed",
        "line": "CAST(e.line AS BLOB)",
        "size": "length(CAST(p.body AS BLOB))",
        "body": "CAST(p.body AS BLOB)",
    },
    "postgresql": {
        "at": "to_char(e.at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
        "sealed": "p.sealed",
        "line": "convert_to(e.line, 'UTF8')",
        "size": "octet_length(p.body)",
        "body": "convert_to(p.body, 'UTF8')",
    },
}

Row = tuple[Any, ...]


def lines(*, through: int, after: int | None = None) -> Iterator[bytes]:
    """The entries up to number `through`, as the exact bytes that were hashed."""
    return (line for page in pages(AuditEntry.objects.filter(seq__lte=through), after) for _, line in page)


def pages(entries: QuerySet[AuditEntry], after: int | None = None) -> Iterator[list[tuple[int, bytes]]]:
    """Numbers and lines, oldest first. Each page is a query of its own, so a slow reader holds no transaction open."""
    values = entries.order_by("seq").values_list("seq", StoredBytes("line"))
    while page := list((values if after is None else values.filter(seq__gt=after))[:_PAGE]):
        yield page
        after = page[-1][0]


def as_found(entries: QuerySet[AuditEntry]) -> list[AuditEntry]:
    """For pages, which show damaged lines too. A byte that is not UTF-8 becomes a lone surrogate.

    No hash covers the columns beside a line, so each entry is given those of its line.
    """
    found = list(entries.defer("line").annotate(raw=StoredBytes("line")))
    for entry in found:
        entry.line = bytes(entry.raw).decode(errors="surrogateescape")
        if logged := entry_fields(bytes(entry.raw)):
            _follow_line(entry, logged)
    return [*found]


def renamings() -> QuerySet[AuditEntry]:
    """Of people, newest first."""
    return AuditEntry.objects.filter(kind=Kind.ACCOUNT, line__contains='"change":"renamed"')


def unordered_lines(entries: QuerySet[AuditEntry]) -> list[tuple[int, bytes]]:
    """Numbers and lines. With no order asked for, the database uses the index of the filter."""
    return [(seq, bytes(line)) for seq, line in entries.order_by().values_list("seq", StoredBytes("line"))]


def _follow_line(entry: AuditEntry, logged: EntryFields) -> None:
    changed = [name for name in _COLUMNS if getattr(entry, name) != getattr(logged, name)]
    for name in changed:
        if name != "seq":
            setattr(entry, name, str(getattr(logged, name)).replace("\0", ""))
    try:
        at = datetime.fromisoformat(logged.at).astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        at = None
    entry.changed_columns = (*changed, *(["at"] if at is None or at != entry.at else []))
    entry.at = at or entry.at


def verify_log(*, against: Collection[TreeHead] = (), progress: Callable[[int], None] | None = None) -> Verification:
    """The chain up to the head, and all that the database keeps beside it. The gateway can go on appending."""
    head = read_head()
    walk = _Walk(head)
    frontiers = Checkpoint.objects.filter(size__in=[each.size for each in against]).values_list("frontier", flat=True)
    last_hashes = [head.hash, *(frontier.rpartition(" ")[2] for frontier in frontiers)]
    result = verify_chain(walk.lines(progress), walk.fault, against=against, last_hashes=last_hashes)
    if not result:
        return result
    if not (at_head := verify_head(head)):
        return replace(result, fault=at_head.fault, suspect=min(at_head.suspect or 0, result.entries + 1))
    return replace(result, fault=walk.policy_in_force_fault())


def verify_head(head: Head) -> Verification:
    """Whether the head row and the last entry agree. It is quick, and does not walk the chain."""
    found = partial(Verification, head.seq, head.hash)
    line = AuditEntry.objects.filter(seq=head.seq).values_list(StoredBytes("line"), flat=True).first()
    if line is None and head.seq:
        return found(f"Entry {head.seq} is missing: the log has been cut short.", head.seq)
    if head.hash != (GENESIS if line is None else entry_hash(line)):
        fault = f"Entry {head.seq} does not have the hash that the log's head records: it has been changed."
        return found(fault, head.seq)
    last = AuditEntry.objects.values_list("seq", flat=True).first() or 0
    # Entries may have been appended since `head` was read, so the head is read again after the last entry.
    if last > read_head().seq:
        return found(f"Entry {last} lies beyond the log's head: it was not written by the gateway.", last)
    return found()


def head_fault(head: Head) -> str:
    return verify_head(head).fault


def payload_of(seq: int) -> Json:
    """The arguments or result stored beside an entry. None if there are none, or they are erased or sealed."""
    body = Payload.objects.filter(seq=seq, sealed=False).values_list(StoredBytes("body"), flat=True).first()
    return None if body is None else json.loads(body)


def stored_payloads(numbers: Collection[int], *, start: int | None = None) -> Iterator[Payload]:
    """Those that are neither erased nor sealed, in order, damaged or not. With `start`, only so many bytes of each."""
    body = StoredBytes("body") if start is None else StoredStart("body", length=start)
    rows = Payload.objects.filter(seq__in=numbers, sealed=False).order_by("seq").values_list("seq", "salt", body)
    for seq, salt, raw in rows:
        yield Payload(seq=seq, salt=salt, body=bytes(raw).decode(errors="replace"))


def payload_fault(seq: int, entry: Entry) -> str:
    """What is wrong with one entry's payload, as the rest of a sentence about the entry."""
    row = Payload.objects.filter(seq=seq).values_list("salt", "sealed").first()
    return _payload_fault(seq, entry.get("digest"), *row, None) if row else ""


class _Walk:
    """One pass over the entries, with their columns, payloads and policy versions in step."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._row: Row = ()
        self._policy = (0, "")
        # The digests of the documents, snapshots, sections and definitions that have been found intact.
        self._intact: set[str] = set()

    def lines(self, progress: Callable[[int], None] | None) -> Iterator[bytes]:
        query = _WALK.format(columns=", ".join(f"e.{name}" for name in _COLUMNS), **_DIALECTS[connection.vendor])
        start = AuditEntry.objects.values_list("seq", flat=True).last() or 0
        while True:
            with connection.cursor() as cursor:
                cursor.execute(query, (_SMALL_PAYLOAD, start, self._head.seq, _PAGE))
                page = cursor.fetchall()
            if not page:
                return
            for row in page:
                self._row = row
                yield row[-4]
            start = page[-1][0] + 1
            if progress:
                progress(start - 1)

    def fault(self, entry: EntryFields) -> str:
        columns, (at, line, salt, sealed, body), fault = self._row[:-5], self._row[-5:], ""
        # Pages search by these columns, so a changed one could hide an entry.
        if columns != _columns_of(entry) or _as_logged(at) != entry.at:
            found = zip((*_COLUMNS, "at"), (*columns, _as_logged(at)), strict=True)
            changed = [name for name, value in found if value != getattr(entry, name)]
            fault = f"differs from the columns that index it: {', '.join(changed)}."
        elif salt is not None:
            fault = _payload_fault(entry.seq, entry.digest, salt, sealed, body)
        if not fault and entry.kind == _POLICY:
            fault = self._note_policy(parsed(line))
        return fault and f"Entry {entry.seq} {fault}"

    def _note_policy(self, entry: Entry | None) -> str:
        if entry is None:
            return "has a field that cannot be read."
        self._policy = (entry.get("policy", 0), entry.get("policy_digest", ""))
        return version_fault(entry, self._intact)

    def policy_in_force_fault(self) -> str:
        """Pointing the head at an older version would bring back revoked keys, and leave every entry intact."""
        if (self._head.policy_version, self._head.policy_digest) != self._policy:
            return f"The policy in force is not version {self._policy[0]}, the last that the log records."
        last = PolicyVersion.objects.values_list("version", flat=True).first() or 0
        if last > read_head().policy_version:
            return f"Policy version {last} has no entry in the log: it was not written by the gateway."
        return ""


@lru_cache(maxsize=1)
def _as_logged(at: object) -> str | None:
    """A stored time as an entry writes it. One batch's entries share theirs."""
    if not isinstance(at, str):
        return None
    return at.replace(" ", "T") + (".000000Z" if len(at) == len("2000-01-01 00:00:00") else "Z")


def _payload_fault(seq: int, logged: Json, salt: str, sealed: bool, body: bytes | None) -> str:
    if body is None:
        body = Payload.objects.filter(seq=seq).values_list(StoredBytes("body"), flat=True).first()
        if body is None:
            # It has been erased since its page was read.
            return ""
    try:
        digest = salted_digest(salt, dump(unseal(body.decode())) if sealed else body)
    except SealError as error:
        return f"has a sealed payload that has been changed, or is under another key. {error}"
    except (TypeError, ValueError):
        return "has a stored payload that is damaged."
    return "" if digest == logged else "has a stored payload that does not match its digest."
