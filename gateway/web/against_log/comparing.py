"""One row, compared with the entries that record it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from django.db.models import QuerySet

from gateway.audit.chain import Entry, parsed, salted_digest
from gateway.audit.log import Kind
from gateway.audit.stored import renamings, unordered_lines
from gateway.models import AuditEntry, Payload
from gateway.models.columns import StoredStart
from gateway.policy.values import Json, dump


@dataclass(frozen=True, slots=True)
class Difference:
    subject: str
    what: str
    # The entry that says otherwise, if any does, and what it has, if that is short.
    seq: int | None = None
    logged: str = ""
    # The entry's payload has been erased, so nobody can tell. That is no sign of tampering.
    unchecked: bool = False


class Evidence:
    """Entries, oldest first. One that cannot be read is left out, and so vouches for nothing."""

    def __init__(self, *queries: QuerySet[AuditEntry]) -> None:
        read = {seq: parsed(line) for query in queries for seq, line in unordered_lines(query)}
        self.entries = {seq: entry for seq, entry in sorted(read.items()) if entry and entry["seq"] == seq}

    def by(self, name: str) -> defaultdict[str, list[Entry]]:
        groups = defaultdict(list)
        for entry in self.entries.values():
            groups[str(entry.get(name))].append(entry)
        return groups

    @cached_property
    def salts(self) -> dict[int, str]:
        return dict(Payload.objects.filter(seq__in=list(self.entries)).values_list("seq", "salt"))

    @cached_property
    def last_erasure(self) -> int:
        return AuditEntry.objects.filter(kind=Kind.ERASURE).values_list("seq", flat=True).first() or 0

    @cached_property
    def last_renaming(self) -> int:
        return renamings().values_list("seq", flat=True).first() or 0


@dataclass(slots=True)
class Comparison:
    subject: str
    evidence: Evidence
    differences: list[Difference] = field(default_factory=list)

    def differs(self, what: str, entry: Entry | None = None, logged: Json = "") -> None:
        self.differences.append(Difference(self.subject, what, entry["seq"] if entry else None, str(logged)))

    def field(self, what: str, stored: Json | datetime, entry: Entry, name: str = "", *, absent: Json = "") -> None:
        """`absent` is what the row has where the entry, or the field, is missing."""
        if isinstance(stored, datetime):
            stored = f"{stored.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        if stored != (logged := entry.get(name or what, absent)):
            self.differs(what, entry, logged if isinstance(logged, str) else dump(logged))

    def person(self, stored: str, call: Entry) -> None:
        """A run follows its person's new name, and the log keeps the old one."""
        if stored != call.get("person", "") and self.evidence.last_renaming < call["seq"]:
            self.field("person", stored, call)

    def payload(self, what: str, stored: Json, entry: Entry, *, blank: bool) -> None:
        """By its digest, so a changed payload cannot vouch for it. `blank` says that it is as erasure leaves it."""
        seq = entry["seq"]
        if "digest" not in entry:
            if not blank:
                self.differs(what, entry)
        elif blank and seq < self.evidence.last_erasure:
            return
        elif (salt := self.evidence.salts.get(seq)) is None:
            self.differences.append(Difference(self.subject, what, seq, unchecked=True))
        elif not _has_digest(stored, salt, entry["digest"]):
            self.differs(what, entry)

    def start(self, what: str, stored: bytes, entry: Entry) -> None:
        """With the payload's own start, since only the whole of it has a digest."""
        payloads = Payload.objects.filter(seq=entry["seq"])
        if (logged := payloads.values_list(StoredStart("body", length=len(stored)), flat=True).first()) is None:
            self.differences.append(Difference(self.subject, what, entry["seq"], unchecked=True))
        elif bytes(logged[: len(stored)]) != stored:
            self.differs(what, entry)


def of_kind(kind: Kind, entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.get("kind") == kind]


def last(entries: list[Entry]) -> Entry:
    return entries[-1] if entries else {}


def only_kinds(entries: QuerySet[AuditEntry], *kinds: Kind) -> QuerySet[AuditEntry]:
    """Said by exclusion, or SQLite might walk the index of kinds, which has the whole log."""
    return entries.exclude(kind__in=[kind for kind in Kind if kind not in kinds])


def _has_digest(value: Json, salt: str, digest: str) -> bool:
    try:
        return salted_digest(salt, dump(value)) == digest
    except (TypeError, ValueError):
        return False
