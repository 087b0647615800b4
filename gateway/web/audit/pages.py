"""The log, a page at a time. Pages are cut by entry number and never counted, so their cost does not grow with it."""

from datetime import UTC, date, datetime
from functools import cached_property

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.log import INDEXED, Kind, read_head
from gateway.audit.stored import as_found
from gateway.models import AuditEntry
from gateway.policy.values import dump
from gateway.web.audit import evidence
from gateway.web.audit.entries import links_of
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
# No index serves a search for text, or two broad filters together, so a page looks through this many entries and
# offers to go on.
SEARCH_SPAN = 20_000
LARGEST_SEQ = 2**63 - 1


class TimeField(forms.DateTimeField):
    def __init__(self, label: str) -> None:
        super().__init__(required=False, label=label, widget=forms.DateTimeInput({"type": "datetime-local"}))

    def to_python(self, value: str | date | None) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise forms.ValidationError("In UTC, this is outside the years 1 to 9999.") from None


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=200, label="Text in the entry")
    kind = forms.ChoiceField(required=False, choices=[("", "any"), *((kind.value, kind.value) for kind in Kind)])
    verdict = forms.ChoiceField(required=False, choices=[("", "any"), *((v, v) for v in ("allow", "ask", "deny"))])
    agent = forms.CharField(required=False)
    tool = forms.CharField(required=False)
    run = forms.CharField(required=False)
    approval = forms.CharField(required=False)
    action = forms.CharField(required=False)
    since = TimeField("Since (UTC)")
    until = TimeField("Until (UTC)")
    before = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_SEQ, widget=forms.HiddenInput)
    after = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_SEQ, widget=forms.HiddenInput)

    @property
    def narrows(self) -> bool:
        return bool(set(self.changed_data) - {"before", "after"})

    def matching(self) -> QuerySet[AuditEntry]:
        """Whatever their numbers. `span` has the bounds."""
        entries, text = AuditEntry.objects.filter(**self._columns), self.cleaned_data["q"]
        if self._narrow is not None:
            # SQLite keeps no statistics here, and might walk the broad filter's index.
            entries = entries.filter(seq__in=self._narrow)
        # As the line spells it, with quotes and backslashes escaped.
        return entries.filter(line__icontains=dump(text)[1:-1]) if text else entries

    @property
    def scans(self) -> bool:
        return bool(self.cleaned_data["q"]) or (len(self._columns) > 1 and self._narrow is None)

    @property
    def _columns(self) -> dict[str, str]:
        return {name: value for name in ("kind", *INDEXED) if (value := self.cleaned_data[name])}

    @cached_property
    def _narrow(self) -> QuerySet[AuditEntry, int] | None:
        """Among several filters, the entries of one that matches few."""
        if len(self._columns) < 2:
            return None
        each = (AuditEntry.objects.filter(column).values_list("seq", flat=True) for column in self._columns.items())
        return next((numbers for numbers in each if not numbers[SEARCH_SPAN : SEARCH_SPAN + 1]), None)

    def span(self, head: int) -> tuple[int, int]:
        """The first and last number in the period. Every index of the log ends with the number."""
        first, last = 1, max(head, AuditEntry.objects.values_list("seq", flat=True).first() or 0)
        numbers = AuditEntry.objects.values_list("seq", flat=True)
        if since := self.cleaned_data["since"]:
            first = numbers.filter(at__gte=since).order_by("at", "seq").first() or last + 1
        if until := self.cleaned_data["until"]:
            last = numbers.filter(at__lte=until).order_by("-at", "-seq").first() or 0
        return first, last


@require_safe
@page(lambda viewer: viewer.auditor)
def log(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = Filters(request.GET, label_suffix="")
    if not form.is_valid():
        return TemplateResponse(request, "pages/audit.html", {"form": form, "filtered": True}, status=400)
    head = read_head()
    context = {"form": form, "filtered": form.narrows, "head": head, **_page_of(form, *form.span(head.seq))}
    return TemplateResponse(request, "pages/audit.html", context | evidence.verification() | evidence.signing())


def _page_of(form: Filters, first: int, last: int) -> dict[str, object]:
    """The rows, and the numbers from which the older and the newer pages go on."""
    before, after = form.cleaned_data["before"], form.cleaned_data["after"]
    reach = SEARCH_SPAN if form.scans else LARGEST_SEQ
    if after is None:
        high = min(last, before - 1) if before else last
        low = max(first, high - reach + 1)
    else:
        low = max(first, after + 1)
        high = min(last, low + reach - 1)
    matches = form.matching().filter(seq__range=(low, high)) if low <= high else AuditEntry.objects.none()
    found = as_found(matches.order_by("-seq" if after is None else "seq")[: PAGE_SIZE + 1])
    rows = found[:PAGE_SIZE] if after is None else found[:PAGE_SIZE][::-1]
    if len(found) > PAGE_SIZE:
        low, high = (rows[-1].seq, high) if after is None else (low, rows[0].seq)
    return {
        "rows": links_of(rows),
        "paged": before is not None or after is not None,
        "searched": (low, high) if form.scans and low <= high and (low, high) != (first, last) else None,
        "newer": high if first <= high < last else None,
        "older": low if first < low <= last else None,
    }
