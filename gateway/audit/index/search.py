"""Finding entries. One filter's index supplies a bounded number of candidates, and those are checked against all."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from gateway.audit.index.text import folded
from gateway.models import AuditEntry, IndexedEntry, Payload

# Text is indexed by its runs of this many characters.
_TRIGRAM = 3
# Beyond this many, a longer text's trigrams overlap less.
_ENOUGH_TRIGRAMS = 24
_HASH = re.compile("[0-9a-f]{64}")
_MATCH = "SELECT rowid AS seq FROM gateway_textindex(%s) WHERE rowid BETWEEN %s AND %s ORDER BY rowid {order} LIMIT %s"
# Numbers come and go as one value, since SQLite's driver gives up the GIL for each row.
_GATHER = {"sqlite": "json_group_array(seq)", "postgresql": "coalesce(json_agg(seq), '[]')::text"}
_AMONG = {
    "sqlite": "gateway_auditentry.seq IN (SELECT value FROM json_each(%s))",
    "postgresql": "gateway_auditentry.seq = ANY(%s::bigint[])",
}

Rows = QuerySet[Any]


@dataclass(frozen=True, kw_only=True)
class Span:
    """Entries `low` to `high`, to be taken from one end. At most `most` candidates are looked at."""

    low: int
    high: int
    most: int
    newest_first: bool = True

    def numbers_in(self, rows: Rows) -> list[int]:
        """With one too many, if there are more."""
        ordered = rows.filter(seq__range=(self.low, self.high)).order_by("-seq" if self.newest_first else "seq")
        return _numbers(*ordered.values("seq")[: self.most + 1].query.sql_with_params())


@dataclass(frozen=True, kw_only=True)
class Found:
    """Every match among the entries `low` to `high`, in the order of the search."""

    numbers: list[int]
    low: int
    high: int


@dataclass(frozen=True, kw_only=True)
class Search:
    # Columns of the log itself, and of its index. One of the latter may have any of several values.
    columns: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    person: str = ""
    text: str = ""
    # Entries whose numbers lie within a period, though their times do not.
    strays: frozenset[int] = frozenset()

    @property
    def needs_index(self) -> bool:
        return bool(self.names or self.person or self.text)

    def look(self, span: Span) -> Found:
        """As far through the span as the rarest filter gets with `most` candidates."""
        if span.low > span.high:
            return Found(numbers=[], low=span.low, high=span.high)
        farthest: Found | None = None
        for candidates in self._candidates(span):
            ordered = sorted(set(candidates), reverse=span.newest_first)
            if len(ordered) <= span.most:
                farthest = Found(numbers=ordered, low=span.low, high=span.high)
                break
            edge = ordered[span.most - 1]
            low, high = (edge, span.high) if span.newest_first else (span.low, edge)
            if farthest is None or high - low > farthest.high - farthest.low:
                farthest = Found(numbers=ordered[: span.most], low=low, high=high)
        assert farthest is not None
        numbers = [seq for seq in farthest.numbers if seq not in self.strays]
        if numbers and (self.text or len(self.columns) + len(self.names) + bool(self.person) > 1):
            matches = self.matching(among=numbers).order_by().values("seq")[: span.most]
            numbers = sorted(_numbers(*matches.query.sql_with_params()), reverse=span.newest_first)
        return Found(numbers=numbers, low=farthest.low, high=farthest.high)

    def every_match(self, low: int, high: int, *, at_once: int = 1000) -> Iterator[list[int]]:
        """Oldest first. Each step is a query of its own, so a slow reader holds no transaction open."""
        while low <= high:
            found = self.look(Span(low=low, high=high, most=at_once, newest_first=False))
            if found.numbers:
                yield found.numbers
            low = found.high + 1

    def matching(self, among: Sequence[int] | None = None) -> QuerySet[AuditEntry]:
        entries, indexed = AuditEntry.objects.filter(**self.columns), IndexedEntry.objects.filter(seq=OuterRef("seq"))
        entries = entries.exclude(seq__in=self.strays)
        if among is not None:
            listed = json.dumps(among) if connection.vendor == "sqlite" else f"{{{json.dumps(among)[1:-1]}}}"
            entries = entries.filter(RawSQL(_AMONG[connection.vendor], [listed], BooleanField()))
        named = Q(**{f"{name}__in": values for name, values in self.names.items()})
        if self.person:
            named &= Q(person=self.person) | Q(actor=self.person)
        if not self.text:
            return entries.filter(Exists(indexed.filter(named))) if named else entries
        text = folded(self.text)
        # A payload's row may also be deleted by hand.
        written = Q(about__contains=text) | Q(
            Exists(Payload.objects.filter(seq=OuterRef("seq"))), arguments__contains=text
        )
        matches = Q(Exists(indexed.filter(named, written)))
        if _HASH.fullmatch(text):
            matches |= Q(Exists(indexed.filter(named)), line__contains=text)
        return entries.filter(matches)

    def _candidates(self, span: Span) -> Iterator[list[int]]:
        """For each filter that has an index, the first entries that may match it."""
        text, indexed = folded(self.text), IndexedEntry.objects
        # The hashes in entries would double the index, and are left out of it.
        has_trigrams = len(text) >= _TRIGRAM and not _HASH.fullmatch(text)
        for column in self.columns.items():
            yield span.numbers_in(AuditEntry.objects.filter(column))
        for name, values in self.names.items():
            yield [seq for value in values for seq in span.numbers_in(indexed.filter((name, value)))]
        if self.person:
            yield span.numbers_in(indexed.filter(person=self.person)) + span.numbers_in(
                indexed.filter(actor=self.person)
            )
        if has_trigrams:
            yield _with_trigrams_of(text, span)
        elif not (self.columns or self.names or self.person):
            yield span.numbers_in(AuditEntry.objects.all())


def _with_trigrams_of(text: str, span: Span) -> list[int]:
    if connection.vendor == "postgresql":
        return span.numbers_in(IndexedEntry.objects.filter(Q(about__contains=text) | Q(arguments__contains=text)))
    last, step = len(text) - _TRIGRAM, min(_TRIGRAM, math.ceil(len(text) / _ENOUGH_TRIGRAMS))
    trigrams = {text[start : start + _TRIGRAM] for start in (*range(0, last, step), last)}
    # In FTS5's quotes, nothing but a quote has a meaning.
    query = " AND ".join('"{}"'.format(trigram.replace('"', '""')) for trigram in sorted(trigrams))
    order = "DESC" if span.newest_first else "ASC"
    return _numbers(_MATCH.format(order=order), (query, span.low, span.high, span.most + 1))


def _numbers(sql: str, parameters: Sequence[Any]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {_GATHER[connection.vendor]} FROM ({sql}) AS found", parameters)
        numbers: list[int] = json.loads(cursor.fetchone()[0])
    return numbers
