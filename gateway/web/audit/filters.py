"""The log's filters, for its page, its downloads and `govsite audit export`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import QuerySet

from gateway.audit.index.search import Search
from gateway.audit.log import INDEXED, Kind
from gateway.models import AuditEntry
from gateway.policy.decisions import Reason
from gateway.web.filtering import FilterForm

LARGEST_SEQ = 2**63 - 1
MOST_REASONS = len(Reason)

_NEAR_AN_EDGE = 1000
_CLOCK = re.compile(r"[T ]\d\d?:?\d\d(?P<seconds>:?\d\d)?(?P<fraction>[.,]\d)?")


class TimeField(forms.DateTimeField):
    def __init__(self, label: str) -> None:
        super().__init__(required=False, label=label, widget=forms.DateTimeInput({"type": "datetime-local"}))

    def to_python(self, value: str | date | None) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise forms.ValidationError("In UTC, this is outside the years 1 to 9999.") from None


class UntilField(TimeField):
    """The last instant of the day, minute or second that is given."""

    def to_python(self, value: str | date | None) -> datetime | None:
        moment, clock = super().to_python(value), _CLOCK.search(str(value))
        if moment is None or (clock and clock["fraction"]):
            return moment
        seconds = (1 if clock["seconds"] else 60) if clock else 3600 if "T" in str(value) else 86_400
        with suppress(OverflowError):
            return moment + timedelta(seconds=seconds, microseconds=-1)
        return moment


def _choice(*values: str) -> forms.ChoiceField:
    return forms.ChoiceField(required=False, choices=[("", "any"), *((value, value) for value in values)])


def _name() -> forms.CharField:
    return forms.CharField(required=False, max_length=200)


class Filters(FilterForm):
    besides = ()

    q = forms.CharField(required=False, max_length=200, label="Text to find")
    agent = _name()
    person = _name()
    tool = _name()
    kind = _choice(*(kind.value for kind in Kind))
    verdict = _choice("allow", "ask", "deny")
    vote = _choice("approved", "rejected")
    status = _choice("done", "failed", "unknown", "not_sent", "cancelled")
    rule = _name()
    reason = forms.CharField(required=False, max_length=1000)
    run = _name()
    approval = _name()
    action = _name()
    day = forms.DateField(required=False, label="Day (UTC)", widget=forms.DateInput({"type": "date"}))
    since = TimeField("Since (UTC)")
    until = UntilField("Until (UTC)")
    before = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_SEQ, widget=forms.HiddenInput)
    after = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_SEQ, widget=forms.HiddenInput)

    def clean_reason(self) -> list[str]:
        reasons = sorted({each.strip() for each in self.cleaned_data["reason"].split(",")} - {""})
        if len(reasons) > MOST_REASONS or (self.cleaned_data["reason"] and not reasons):
            raise forms.ValidationError(f"Give 1 to {MOST_REASONS} reasons, with commas between them.")
        return reasons

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        since, until = self._period()
        if since and until and since > until:
            if given.get("day"):
                self.add_error("day", "It lies outside Since and Until.")
            else:
                self.add_error("since", "It is later than Until.")
        if given.get("before") is not None and given.get("after") is not None:
            self.add_error(None, "Give `before` or `after`, and not both.")
        return given

    @property
    def narrows(self) -> bool:
        return "q" in self.changed_data or self.beyond_text

    @property
    def beyond_text(self) -> bool:
        return bool(set(self.changed_data) - {"q", "before", "after", "payloads"})

    @property
    def search(self) -> Search:
        given = self.cleaned_data
        names = {name: [given[name]] for name in ("vote", "status", "rule") if given[name]}
        return Search(
            columns={name: given[name] for name in (*INDEXED, "kind") if given[name]},
            names=names | ({"reason": given["reason"]} if given["reason"] else {}),
            person=given["person"],
            text=given["q"],
            strays=self._edges[2],
        )

    def matching(self) -> QuerySet[AuditEntry]:
        """Whatever their numbers. `span` has the bounds."""
        return self.search.matching()

    def span(self, head: int) -> tuple[int, int]:
        """The first and last number in the period. Every index of the log ends with the number."""
        first, last, _ = self._edges
        newest = max(head, AuditEntry.objects.values_list("seq", flat=True).first() or 0)
        return min(first, newest + 1), min(last, newest)

    @cached_property
    def _edges(self) -> tuple[int, int, frozenset[int]]:
        """The period's first and last number, and its strays. Two hosts' clocks can differ, and so shuffle an edge."""
        (since, until), first, last = self._period(), 1, LARGEST_SEQ
        numbers = AuditEntry.objects.values_list("seq", flat=True)
        rising, falling = numbers.order_by("at", "seq"), numbers.order_by("-at", "-seq")
        outside: list[int] = []
        if since:
            first = min(rising.filter(at__gte=since)[:_NEAR_AN_EDGE], default=LARGEST_SEQ)
            outside += falling.filter(at__lt=since)[:_NEAR_AN_EDGE]
        if until:
            last = max(falling.filter(at__lte=until)[:_NEAR_AN_EDGE], default=0)
            outside += rising.filter(at__gt=until)[:_NEAR_AN_EDGE]
        return first, last, frozenset(seq for seq in outside if first <= seq <= last)

    def _period(self) -> tuple[datetime | None, datetime | None]:
        day, since, until = (self.cleaned_data.get(name) for name in ("day", "since", "until"))
        if day is None:
            return since, until
        begins, ends = (datetime.combine(day, moment, UTC) for moment in (time.min, time.max))
        return max(begins, since or begins), min(ends, until or ends)
