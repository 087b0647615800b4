"""Counting entries that are alike, by day and for all time, so that a page need not read them.

The counts stay small. No agent can choose a name that they keep, and a day's are dropped after `DAYS_KEPT`.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.db.models import Max, QuerySet, Sum
from django.utils import timezone

from gateway.audit.chain import Entry, parsed
from gateway.audit.index.text import actor_in, storable, vote_in
from gateway.audit.log import Kind
from gateway.audit.stored import pages
from gateway.models import AuditEntry, DayCount, UseCount
from gateway.models.prepared import insert
from gateway.policy.decisions import Reason

DAYS_KEPT = 400
_LONGEST_NAME = 200
# In place of a kind: a rule that asked for a person, in a call whose entry gives another reason first.
ALSO_ASKED = "also_asked"

_DECISIONS = (Kind.CALL, Kind.RELEASE, Kind.UNDO)
# These are given before the tool is looked up, so its name is whatever the agent sent.
_ANY_NAME = (Reason.UNKNOWN_TOOL, Reason.RATE_LIMITED, Reason.PAUSED, Reason.AGENT_INACTIVE)
_ALIKE = ("tool", "kind", "result", "reason", "rule")

Key = tuple[str, ...]
Totals = dict[Key, tuple[int, int]]


class Counted(NamedTuple):
    agent: str
    person: str
    tool: str
    kind: str
    result: str
    reason: str
    rule: str
    entries: int
    last: int


def add(entries: list[Entry]) -> None:
    # Never by the clock alone, so that the log shows which days may have been dropped.
    first_kept = _first_kept(min(timezone.now(), _furthest_entry()))
    days = {key: total for key, total in _by_day(entries).items() if key[0] >= first_kept.isoformat()}
    _store(DayCount._meta.db_table, ("day", "agent", "person", *_ALIKE), days)
    _store(UseCount._meta.db_table, ("agent", *_ALIKE), _totals(_uses(entries)))
    DayCount.objects.filter(day__lt=first_kept).delete()


def on_day(day: date, *, agent: str = "", person: str = "") -> list[Counted]:
    """Of that agent or person. With neither, of each of them, and then tools and rules are not told apart."""
    if _may_be_dropped(day):
        return [each for each in _read_day(day) if not (agent or person) or each[:2] == (agent, person)]
    counts = DayCount.objects.filter(day=day)
    if agent or person:
        return _summed(counts.filter(agent=agent, person=person), "agent", "person", *_ALIKE)
    return _summed(counts, "agent", "person", "kind", "result", "reason")


def last_day(*, until: date, agent: str = "", person: str = "") -> date | None:
    """Among the days that are kept."""
    counts = DayCount.objects.filter(agent=agent, person=person) if agent or person else DayCount.objects.all()
    return counts.filter(day__lte=until).order_by("-day").values_list("day", flat=True).first()


def uses(*by: str, **filters: Any) -> list[Counted]:
    """Summed over whichever of `agent`, `tool` and `rule` is not named in `by`."""
    return _summed(UseCount.objects.filter(**filters), *by, "kind", "result", "reason")


def people_in(entry: Entry) -> list[str]:
    """Those whose day it is part of: in whose name it was, and who did it."""
    return sorted({_name(entry.get("person")), _name(actor_in(entry))} - {""})


def _summed(counts: QuerySet[Any], *by: str) -> list[Counted]:
    rows = counts.values(*by).annotate(total=Sum("entries"), latest=Max("last"))
    names = ("agent", "person", *_ALIKE)
    return [_counted([row.get(name, "") for name in names], int(row["total"]), row["latest"]) for row in rows]


def _counted(key: Sequence[str], entries: int, last: int) -> Counted:
    agent, person, tool, kind, result, reason, rule = key
    return Counted(agent, person, tool, kind, result, reason, rule, entries, last)


def _first_kept(now: datetime) -> date:
    return now.date() - timedelta(days=DAYS_KEPT)


def _furthest_entry() -> datetime:
    return AuditEntry.objects.order_by("-at").values_list("at", flat=True).first() or timezone.now()


def _may_be_dropped(day: date) -> bool:
    """A clock that was ahead has dropped days too soon, and perhaps the first part of the oldest that is left."""
    if day < _first_kept(timezone.now()):
        return True
    return day < _first_kept(_furthest_entry()) and not DayCount.objects.filter(day__lt=day).exists()


def _read_day(day: date) -> list[Counted]:
    start, end = (datetime.combine(day, moment, UTC) for moment in (time.min, time.max))
    lines = (row for page in pages(AuditEntry.objects.filter(at__range=(start, end))) for row in page)
    totals = _by_day((parsed(line) or {}) | {"seq": seq} for seq, line in lines)
    return [_counted(key[1:], *total) for key, total in totals.items()]


def _by_day(entries: Iterable[Entry]) -> Totals:
    return _totals((key, entry["seq"]) for entry in entries for key in _day_keys(entry))


def _day_keys(entry: Entry) -> Iterator[Key]:
    if (alike := _alike(entry)) is None:
        return
    try:
        day = date.fromisoformat(str(entry.get("at"))[:10]).isoformat()
    except ValueError:
        return
    if agent := _name(entry.get("agent")):
        yield day, agent, "", *alike
    for person in people_in(entry):
        yield day, "", person, *alike


def _uses(entries: list[Entry]) -> Iterator[tuple[Key, int]]:
    for entry in entries:
        if entry.get("kind") in _DECISIONS and (alike := _alike(entry)):
            agent, others = _name(entry.get("agent")), entry.get(ALSO_ASKED)
            yield (agent, *alike), entry["seq"]
            for rule in others if isinstance(others, list) and entry["kind"] == Kind.CALL else ():
                yield (agent, alike[0], ALSO_ASKED, "", "", _name(rule)), entry["seq"]


def _alike(entry: Entry) -> Key | None:
    """None for what goes without saying: a call that ended well, a hold, and a request's state beside its vote."""
    kind = entry.get("kind")
    if entry.get("status") == "done" or kind in (Kind.HOLD, Kind.APPROVAL):
        return None
    if kind in _DECISIONS:
        tool, verdict, reason, rule = (_name(entry.get(field)) for field in ("tool", "verdict", "reason", "rule"))
        return "" if reason in _ANY_NAME else tool, str(kind), verdict, reason, rule
    if kind == Kind.OUTCOME:
        return _name(entry.get("tool")), str(kind), _name(entry.get("status")), "", ""
    return "", _name(kind), vote_in(entry), "", ""


def _name(value: object) -> str:
    return storable(str(value)[:_LONGEST_NAME]) if value else ""


def _totals(keys: Iterable[tuple[Key, int]]) -> Totals:
    totals: Totals = {}
    for key, seq in keys:
        totals[key] = (totals[key][0] + 1 if key in totals else 1, seq)
    return totals


def _store(table: str, columns: Key, totals: Totals) -> None:
    names = ", ".join(columns)
    adding = f"ON CONFLICT ({names}) DO UPDATE SET entries = {table}.entries + excluded.entries, last = excluded.last"
    rows = [(*key, *total) for key, total in totals.items()]
    insert(f"{table} ({names}, entries, last)", rows, at_once=500, ending=adding)
