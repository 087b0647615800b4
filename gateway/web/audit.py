"""The log, a page at a time. Pages are cut by entry number and never counted, so their cost does not grow with it."""

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.chain import entry_hash
from gateway.audit.log import INDEXED, Kind, read_head
from gateway.audit.stored import payload_of
from gateway.models import AuditEntry
from gateway.web.entries import fields_of, link_faults, summary_of
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
LARGEST_SEQ = 2**63 - 1


class Filters(forms.Form):
    kind = forms.ChoiceField(required=False, choices=[("", "any"), *((kind.value, kind.value) for kind in Kind)])
    verdict = forms.ChoiceField(required=False, choices=[("", "any"), *((v, v) for v in ("allow", "ask", "deny"))])
    agent = forms.CharField(required=False)
    tool = forms.CharField(required=False)
    run = forms.CharField(required=False)
    approval = forms.CharField(required=False)
    action = forms.CharField(required=False)
    until = forms.DateTimeField(
        required=False, label="Until (UTC)", widget=forms.DateTimeInput({"type": "datetime-local"})
    )
    before = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_SEQ, widget=forms.HiddenInput)
    after = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_SEQ, widget=forms.HiddenInput)

    def matching(self) -> QuerySet[AuditEntry]:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        entries = AuditEntry.objects.filter(**{name: given[name] for name in ("kind", *INDEXED) if name in given})
        if "until" in given:
            # As a bound on the number, which every index of the log ends with.
            earlier = AuditEntry.objects.filter(at__lte=given["until"]).order_by("-at", "-seq")
            entries = entries.filter(seq__lte=earlier.values_list("seq", flat=True).first() or 0)
        return entries


@require_safe
@page(lambda viewer: viewer.auditor)
def log(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = Filters(request.GET, label_suffix="")
    if not form.is_valid():
        return TemplateResponse(request, "pages/audit.html", {"form": form, "filtered": True}, status=400)
    entries, before, after = form.matching(), form.cleaned_data["before"], form.cleaned_data["after"]
    if after is not None:
        rows = list(entries.filter(seq__gt=after).order_by("seq")[:PAGE_SIZE])[::-1]
    else:
        rows = list((entries.filter(seq__lt=before) if before else entries)[:PAGE_SIZE])
    paged = before is not None or after is not None
    # A short page has already searched to the end of the log, and is not made to search again.
    may_have_older = len(rows) == PAGE_SIZE or (rows and after is not None)
    context = {
        "form": form,
        "filtered": bool(set(form.changed_data) - {"before", "after"}),
        "rows": [summary_of(entry) for entry in rows],
        "paged": paged,
        "newer": rows[0].seq if paged and rows and entries.filter(seq__gt=rows[0].seq).exists() else None,
        "older": rows[-1].seq if may_have_older and entries.filter(seq__lt=rows[-1].seq).exists() else None,
        "head": read_head(),
    }
    return TemplateResponse(request, "pages/audit.html", context)


@require_safe
@page(lambda viewer: viewer.auditor)
def entry(request: HttpRequest, viewer: Viewer, seq: int) -> HttpResponse:
    found = get_object_or_404(AuditEntry, seq=seq)
    faults = link_faults(found)
    try:
        payload = payload_of(seq)
    except ValueError:
        payload = None
    context = {
        "entry": found,
        "summary": summary_of(found),
        "fields": fields_of(found),
        "hash": entry_hash(found.line.encode()),
        "faults": faults,
        "payload": payload,
        "head": read_head(),
    }
    return TemplateResponse(request, "pages/entry.html", context)
