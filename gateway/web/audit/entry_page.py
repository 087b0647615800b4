"""One entry's page, and the checks by which it vouches for that entry."""

from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.chain import GENESIS
from gateway.audit.log import read_head
from gateway.audit.stored import as_found, payload_fault, payload_of
from gateway.models import AuditEntry
from gateway.web.audit.entries import fields_of, hash_of, summary_of
from gateway.web.audit.evidence import findings
from gateway.web.roles import Viewer, page


@require_safe
@page(lambda viewer: viewer.auditor)
def entry(request: HttpRequest, viewer: Viewer, seq: int) -> HttpResponse:
    if (found := next(iter(as_found(AuditEntry.objects.filter(seq=seq))), None)) is None:
        raise Http404
    faults = link_faults(found)
    try:
        payload = payload_of(seq)
    except (ValueError, RecursionError):
        payload = None
    context = {
        "entry": found,
        "summary": summary_of(found),
        "fields": fields_of(found),
        "hash": hash_of(found),
        "faults": faults,
        "payload": payload,
        "head": read_head(),
    }
    return TemplateResponse(request, "pages/entry.html", context | findings())


def link_faults(entry: AuditEntry) -> list[str]:
    """Where an entry disagrees with its neighbours, its columns or its payload. It does not walk the whole chain."""
    head, fields, faults = read_head(), fields_of(entry), []
    around = {each.seq: each for each in as_found(AuditEntry.objects.filter(seq__in=[entry.seq - 1, entry.seq + 1]))}
    before, after = around.get(entry.seq - 1), around.get(entry.seq + 1)
    if fields.get("prev") != (hash_of(before) if before else GENESIS):
        faults.append("It does not follow from the entry before it.")
    if hash_of(entry) != (fields_of(after).get("prev") if after else head.hash):
        faults.append("What comes after it records a different hash for it.")
    if changed := ", ".join(entry.changed_columns):
        faults.append(f"It differs from the columns that index it: {changed}. This page shows what its line says.")
    if payload_fault(entry.seq, fields):
        faults.append("Its payload does not have the digest that it records.")
    return faults
