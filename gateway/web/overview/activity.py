"""Decisions per hour, as the bars of a chart."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from django.db.models import Count

from gateway.models import AuditEntry

VERDICTS = ("allow", "ask", "deny")
HOURS = 24
# Counting takes time in proportion to what is counted, so a busier day is cut short, and the chart says so.
MOST_COUNTED = 100_000

_HOUR = timedelta(hours=1)
_HEIGHT = 40


@dataclass(frozen=True, kw_only=True)
class Bar:
    hour: datetime
    count: int
    height: int


@dataclass(frozen=True, kw_only=True)
class Series:
    """One verdict, on a scale of its own, so that a few denials show beside many reads."""

    verdict: str
    bars: list[Bar]
    total: int
    peak: int


@dataclass(frozen=True, kw_only=True)
class Activity:
    series: list[Series]
    hours: list[datetime]
    # When the counted entries begin, if the day had more than MOST_COUNTED.
    cut_at: datetime | None

    @property
    def total(self) -> int:
        return sum(each.total for each in self.series)

    def rows(self) -> list[tuple[Bar, ...]]:
        """The hours that had a decision."""
        hours = zip(*(each.bars for each in self.series), strict=True)
        return [bars for bars in hours if any(bar.count for bar in bars)]


def activity(now: datetime, head: int) -> Activity:
    this_hour = now.replace(minute=0, second=0, microsecond=0)
    hours = [this_hour - back * _HOUR for back in reversed(range(HOURS))]
    starts, floor = [_first_since(hour) or head + 1 for hour in hours], head - MOST_COUNTED + 1
    counts = [_count(max(start, floor), end) for start, end in pairwise([*starts, head + 1])]
    cut_at = AuditEntry.objects.filter(seq=floor).values_list("at", flat=True).first() if starts[0] < floor else None
    series = [_series(verdict, hours, [hour.get(verdict, 0) for hour in counts]) for verdict in VERDICTS]
    return Activity(series=series, hours=hours, cut_at=cut_at)


def _first_since(moment: datetime) -> int | None:
    return AuditEntry.objects.filter(at__gte=moment).order_by("at", "seq").values_list("seq", flat=True).first()


def _count(start: int, end: int) -> dict[str, int]:
    """By entry number and not by time, so that the index on verdicts answers alone."""
    if start >= end:
        return {}
    entries = AuditEntry.objects.filter(verdict__in=VERDICTS, seq__gte=start, seq__lt=end)
    return dict(entries.order_by().values_list("verdict").annotate(count=Count("seq")))


def _series(verdict: str, hours: list[datetime], counts: list[int]) -> Series:
    peak = max(counts)
    bars = [
        Bar(hour=hour, count=count, height=count and max(2, round(_HEIGHT * count / peak)))
        for hour, count in zip(hours, counts, strict=True)
    ]
    return Series(verdict=verdict, bars=bars, total=sum(counts), peak=peak)
