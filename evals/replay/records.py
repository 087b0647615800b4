"""The log and its payloads, a page at a time. It takes no lock, and stops at the head that it first saw."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec

from gateway.audit.chain import salted_digest
from gateway.audit.log import Kind, read_head
from gateway.models import AuditEntry, Payload
from gateway.policy.values import Json, JsonObject

_PAGE = 1000
# A payload can be many megabytes.
_PAYLOADS_AT_ONCE = 20


@dataclass(slots=True)
class Record:
    fields: JsonObject
    at: datetime
    # The salt and the body. Never those of a sealed payload.
    stored: tuple[str, str] | None

    def __getitem__(self, name: str) -> Json:
        """An entry leaves its empty fields out."""
        return self.fields.get(name, "")

    @property
    def role(self) -> str:
        """Its kind, except that an unattended write whose target is read first counts as called at its last check."""
        return "" if self["provisional"] else Kind.CALL if self["unattended"] else str(self["kind"])

    @property
    def own_reason(self) -> str:
        """The reason, unless a guard decided: a requirement's name can be anything."""
        return "" if self["rule"] else str(self["reason"])

    def payload(self) -> Json:
        """None unless it is still what the entry vouches for."""
        return json.loads(self.stored[1]) if self.stored and salted_digest(*self.stored) == self["digest"] else None

    @property
    def loss(self) -> str:
        """Why there is no payload."""
        return "altered" if self.stored else "erased" if self["digest"] else "not stored"


def records(**columns: str) -> Iterator[Record]:
    entries, head, last = AuditEntry.objects.filter(**columns).order_by("seq"), read_head().seq, 0
    while page := list(entries.filter(seq__gt=last, seq__lte=head).values_list("seq", "line")[:_PAGE]):
        # Given the head as a second upper bound, SQLite could search all the way up to it for each page.
        numbers = entries.filter(seq__gt=last, seq__lte=page[-1][0]).values("seq")
        rows = Payload.objects.filter(seq__in=numbers, sealed=False).order_by("seq")
        payloads = rows.values_list("seq", "salt", "body").iterator(_PAYLOADS_AT_ONCE)
        payload = next(payloads, None)
        for last, line in page:
            fields, stored = msgspec.json.decode(line), None
            if payload and payload[0] == last:
                stored, payload = payload[1:], next(payloads, None)
            yield Record(fields, datetime.fromisoformat(fields["at"]), stored)
