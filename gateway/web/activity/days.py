"""One day in UTC: who was active, and what one agent or one person did."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.audit.index.counts import Counted, last_day, on_day
from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.audit.log import Kind
from gateway.audit.stored import as_found, renamings
from gateway.models import AuditEntry
from gateway.policy.decisions import Reason
from gateway.web.activity.figures import Figure, Sort, busiest_first, by_verdict, figures, grouped, in_detail
from gateway.web.audit.entries import fields_of
from gateway.web.filtering import FilterForm
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
MOST_RENAMINGS = 5

_DAY = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    figures: list[Figure]
    # Whether the name is an `agent` or a `person`, in the list of who was active.
    about: str = ""


class Filters(FilterForm):
    day = forms.DateField(required=False, label="Day (UTC)", widget=forms.DateInput({"type": "date"}))
    agent = forms.CharField(required=False, max_length=200)
    person = forms.CharField(required=False, max_length=200)

    def clean_day(self) -> date:
        day: date = self.cleaned_data["day"] or timezone.now().date()
        if day in (date.min, date.max):
            raise forms.ValidationError("The log has no such day.")
        return day

    def clean_person(self) -> str:
        person: str = self.cleaned_data["person"]
        if person and self.cleaned_data.get("agent"):
            raise forms.ValidationError("Name an agent or a person, and not both.")
        return person


@require_safe
@page(lambda viewer: viewer.auditor)
def day(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if not (form := Filters(request.GET)).is_valid():
        return TemplateResponse(request, "activity/day.html", {"form": form, "filtered": True}, status=400)
    behind, shown, today = catch_up(seconds=PAGE_SECONDS), form.cleaned_data["day"], timezone.now().date()
    who = {name: form.cleaned_data[name] for name in ("agent", "person")}
    counts = on_day(shown, **who)
    context = who | {
        "name": who["agent"] or who["person"],
        "form": form,
        "behind": behind,
        "day": shown,
        "today": shown == today,
        "previous": shown - _DAY,
        "next": shown + _DAY if shown < today else None,
        "active": bool(counts),
        "last_active": None if counts else last_day(until=shown, **who),
        "renamings": list(_renamings(who["person"])),
    }
    filters, number = who | {"day": shown.isoformat()}, request.GET.get("page")
    context |= (_of_one if any(who.values()) else _of_all)(counts, filters, number)
    return TemplateResponse(request, "activity/day.html", context)


def _of_all(counts: list[Counted], filters: dict[str, str], number: str | None) -> dict[str, object]:
    active = [
        (about, name, its)
        for about in ("agent", "person")
        for name, its in sorted(grouped(counts, about).items(), key=busiest_first)
        if name
    ]
    rows = Paginator(active, PAGE_SIZE).get_page(number)
    listed = [
        Row(about=about, name=name, figures=figures(its, _in_brief, **filters | {about: name}))
        for about, name, its in rows
    ]
    return {"rows": rows, "listed": listed}


def _of_one(counts: list[Counted], filters: dict[str, str], number: str | None) -> dict[str, object]:
    of_tools = [each for each in counts if each.tool or each.reason]
    rows = Paginator(sorted(grouped(of_tools, "tool").items(), key=_reads_last), PAGE_SIZE).get_page(number)
    others = [each for each in counts if not (each.tool or each.reason or each.kind == Kind.VOTE)]
    totals = {
        "Calls": figures(counts, by_verdict, **filters),
        "Votes on its requests" if filters["agent"] else "Their votes": figures(
            (each for each in counts if each.kind == Kind.VOTE), in_detail, **filters
        ),
        "Other entries": figures(others, in_detail, **filters),
    }
    return {
        "rows": rows,
        "totals": [Row(name=name, figures=found) for name, found in totals.items() if found],
        "tools": [Row(name=tool, figures=figures(its, in_detail, tool=tool, **filters)) for tool, its in rows],
    }


def _in_brief(counted: Counted) -> Sort | None:
    return in_detail(counted) if counted.kind == Kind.VOTE and counted.person else by_verdict(counted)


def _reads_last(item: tuple[str, list[Counted]]) -> tuple[bool, int, str]:
    return all(each.reason == Reason.READ for each in item[1]), *busiest_first(item)


def _renamings(person: str) -> Iterator[tuple[AuditEntry, str, str]]:
    """With the old and the new name. An entry holds the name that its person had at the time."""
    if not person:
        return
    found = as_found(renamings())
    theirs = [(entry, *names) for entry in found if person in (names := _names(entry))]
    yield from theirs[:MOST_RENAMINGS]


def _names(renaming: AuditEntry) -> tuple[str, str]:
    fields = fields_of(renaming)
    return str(fields.get("was", "")), str(fields.get("user", ""))
