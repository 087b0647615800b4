"""Reading and verifying the log as the database holds it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import BinaryField, Func, QuerySet

from gateway.audit.chain import GENESIS, Entry, Verification, entry_hash, salted_digest, verify_chain
from gateway.audit.log import INDEXED, Head, Kind, read_head
from gateway.models import AuditEntry, Payload, PolicyVersion
from gateway.models.sealing import SealError, unseal
from gateway.policy.values import Json, dump

_PAGE = 5000
# A payload can be as large as a result, so only a few are in memory at once.
_PAYLOAD_PAGE = 50

Row = tuple[Any, ...]


class _Bytes(Func):
    """A text column as stored. SQLite would fail a whole query for one damaged value that it cannot decode."""

    template = "CAST(%(expressions)s AS BLOB)"
    output_field = BinaryField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="convert_to(%(expressions)s, 'UTF8')")


def lines(*, through: int) -> Iterator[bytes]:
    """The entries up to number `through`, as the exact bytes that were hashed, a page at a time."""
    return (line for _, line in _paged(AuditEntry.objects.filter(seq__lte=through), _PAGE, _Bytes("line")))


def verify_log() -> Verification:
    """The chain up to the head, and all that the database keeps beside it. The gateway can go on appending."""
    head = read_head()
    walk = _Walk(head)
    result = verify_chain(walk.lines(), walk.fault)
    return replace(result, fault=result.fault or head_fault(head) or walk.policy_in_force_fault())


def head_fault(head: Head) -> str:
    """Whether the head row and the last entry agree. It is quick, and does not walk the chain."""
    line = AuditEntry.objects.filter(seq=head.seq).values_list(_Bytes("line"), flat=True).first()
    if line is None and head.seq:
        return f"Entry {head.seq} is missing: the log has been cut short."
    if head.hash != (GENESIS if line is None else entry_hash(line)):
        return f"Entry {head.seq} does not have the hash that the log's head records: it has been changed."
    last = AuditEntry.objects.values_list("seq", flat=True).first() or 0
    # Entries may have been appended since `head` was read, so the head is read again after the last entry.
    if last > read_head().seq:
        return f"Entry {last} lies beyond the log's head: it was not written by the gateway."
    return ""


def payload_of(seq: int) -> Json:
    """The arguments or result stored beside an entry. None if there are none, or they are erased or sealed."""
    body = Payload.objects.filter(seq=seq, sealed=False).values_list("body", flat=True).first()
    return None if body is None else json.loads(body)


class _Walk:
    """One pass over the entries, with their columns, payloads and policy versions in step."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._columns: Row = ()
        self._policy = (0, "")
        payloads = Payload.objects.filter(seq__lte=head.seq)
        rows = _paged(payloads, _PAYLOAD_PAGE, "salt", _Bytes("body"), "sealed")
        # Not in the query: given two lower bounds, SQLite would scan from the first for every page.
        self._payloads = (row for row in rows if row[0] >= 1)
        self._payload = next(self._payloads, None)

    def lines(self) -> Iterator[bytes]:
        entries = AuditEntry.objects.filter(seq__lte=self._head.seq)
        for seq, line, *columns in _paged(entries, _PAGE, _Bytes("line"), "at", "kind", *INDEXED):
            self._columns = (seq, *columns)
            yield line

    def fault(self, entry: Entry) -> str:
        fault = _columns_fault(entry, self._columns)
        if self._payload and self._payload[0] == entry["seq"]:
            fault = fault or _payload_fault(entry, *self._payload[1:])
            self._payload = next(self._payloads, None)
        if not fault and entry["kind"] == Kind.POLICY:
            self._policy = (entry.get("policy", 0), entry.get("policy_digest", ""))
            fault = _version_fault(entry)
        return fault and f"Entry {entry['seq']} {fault}"

    def policy_in_force_fault(self) -> str:
        """Pointing the head at an older version would bring back revoked keys, and leave every entry intact."""
        if (self._head.policy_version, self._head.policy_digest) != self._policy:
            return f"The policy in force is not version {self._policy[0]}, the last that the log records."
        last = PolicyVersion.objects.values_list("version", flat=True).first() or 0
        if last > read_head().policy_version:
            return f"Policy version {last} has no entry in the log: it was not written by the gateway."
        return ""


def _paged(rows: QuerySet[Any], size: int, *columns: str | Func) -> Iterator[Row]:
    """Each page is a query of its own, so a slow reader holds no transaction open."""
    values = rows.order_by("seq").values_list("seq", *columns)
    page = list(values[:size])
    while page:
        yield from page
        page = list(values.filter(seq__gt=page[-1][0])[:size])


def _columns_fault(entry: Entry, columns: Row) -> str:
    """Pages search by these, so a changed one could hide an entry."""
    try:
        at = datetime.fromisoformat(entry["at"])
    except (KeyError, TypeError, ValueError):
        return "has no valid time."
    expected = (entry["seq"], at, entry.get("kind"), *(str(entry.get(name, "")) for name in INDEXED))
    if columns == expected:
        return ""
    named = zip(("seq", "at", "kind", *INDEXED), columns, expected, strict=True)
    changed = ", ".join(name for name, found, wanted in named if found != wanted)
    return f"differs from the columns that index it: {changed}."


def _payload_fault(entry: Entry, salt: str, body: bytes, sealed: bool) -> str:
    try:
        digest = salted_digest(salt, dump(unseal(body.decode())) if sealed else body.decode())
    except SealError as error:
        return f"has a sealed payload that has been changed, or is under another key. {error}"
    except (TypeError, ValueError):
        return "has a stored payload that is damaged."
    return "" if digest == entry.get("digest") else "has a stored payload that does not match its digest."


def _version_fault(entry: Entry) -> str:
    version = entry.get("policy", 0)
    stored = PolicyVersion.objects.filter(version=version)
    row = stored.values_list(_Bytes("document"), "seq", "at", "actor", "summary").first()
    if row is None:
        return f"records policy version {version}, which is missing."
    logged = (entry["seq"], datetime.fromisoformat(entry["at"]), entry.get("actor", ""), entry.get("summary", ""))
    if hashlib.sha256(row[0]).hexdigest() != entry.get("policy_digest") or row[1:] != logged:
        return f"records policy version {version}, which has been changed since."
    return ""
