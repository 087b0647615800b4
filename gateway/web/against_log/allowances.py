"""An allowance, against the entries of its giving and its end. The digest by which it counts goes when it ends."""

from collections.abc import Collection, Iterator

from django.db.models import Count, Max, Min

from gateway.audit.chain import Entry
from gateway.models import Allowance, AuditEntry
from gateway.web.against_log.comparing import Comparison, Difference, Evidence


def differences(ids: Collection[str]) -> Iterator[Difference]:
    rows = list(Allowance.objects.filter(id__in=ids))
    about = AuditEntry.objects.filter(approval__in=ids).order_by().values_list("approval")
    lives = {each: rest for each, *rest in about.annotate(Min("seq"), Max("seq"), Count("seq"))}
    evidence = Evidence(AuditEntry.objects.filter(seq__in=[seq for life in lives.values() for seq in life[:2]]))
    for row in rows:
        compared = Comparison(f"Allowance {row.id}", evidence)
        first, newest, count = lives.get(row.id, (0, 0, 0))
        if (given := evidence.entries.get(first, {})).get("event") == "given":
            _terms(compared, row, given)
            _life(compared, row, evidence.entries.get(newest, {}), count - 1)
        else:
            compared.differs("giving")
        yield from compared.differences


def _terms(compared: Comparison, row: Allowance, given: Entry) -> None:
    for name in ("agent", "person", "run"):
        compared.field(name, getattr(row, name), given)
    compared.field("giver", row.giver, given, "actor")
    compared.field("tools", list(row.tools), given)
    compared.field("labels", row.labels, given, absent=[])
    compared.field("limit of uses", row.uses, given, "uses", absent=None)
    compared.field("time", row.given_at, given, "at")
    compared.field("expiry", row.expires_at, given, "until")
    words = {"when": row.condition, "sentence": row.sentence}
    compared.payload("condition", words, given, blank=not any(words.values()))


def _life(compared: Comparison, row: Allowance, newest: Entry, later_entries: int) -> None:
    end = newest if newest.get("event") in ("revoked", "ended") else {}
    compared.field("end", row.ended_at, end, "at", absent=None)
    compared.field("revoker", row.ended_by, end, "actor")
    if row.used != (used := later_entries - bool(end)):
        compared.differs("uses", newest, used)
