"""The log, a page at a time. Pages are cut by entry number and counted only so far, so their cost is bounded."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.audit.index.search import Found, Search, Span
from gateway.audit.log import read_head
from gateway.audit.stored import as_found
from gateway.models import AuditEntry
from gateway.web.audit import evidence
from gateway.web.audit.entries import links_of
from gateway.web.audit.filters import Filters
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
# A page looks at this many entries that its rarest filter matches, and offers to go on.
SEARCH_SPAN = 20_000


@require_safe
@page(lambda viewer: viewer.auditor)
def log(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = Filters(request.GET)
    if not form.is_valid():
        return TemplateResponse(request, "pages/audit.html", {"form": form, "filtered": True}, status=400)
    head = read_head()
    first, last = form.span(head.seq)
    # After the period is known, so that it holds no entry that has yet to be indexed.
    behind = catch_up(seconds=PAGE_SECONDS) if form.search.needs_index else 0
    context = {"form": form, "filtered": form.narrows, "head": head, "behind": behind, **_page_of(form, first, last)}
    return TemplateResponse(request, "pages/audit.html", context | evidence.verification() | evidence.signing())


def _page_of(form: Filters, first: int, last: int) -> dict[str, object]:
    """The rows, how many match, and the numbers from which the older and the newer pages go on."""
    before, after, search = form.cleaned_data["before"], form.cleaned_data["after"], form.search
    paged, everything = before is not None or after is not None, search == Search()
    period = Span(low=first, high=last, most=PAGE_SIZE + 1 if everything else SEARCH_SPAN)
    counted = search.look(period)
    if after is not None:
        span = replace(period, low=max(first, after + 1), newest_first=False)
    else:
        span = replace(period, high=min(last, before - 1) if before else last)
    found = _within(counted, span) if not paged or counted.low <= span.low else search.look(span)
    numbers, low, high = found.numbers[:PAGE_SIZE], found.low, found.high
    if full := len(found.numbers) > PAGE_SIZE:
        low, high = (numbers[-1], high) if span.newest_first else (low, numbers[-1])
    return {
        "rows": links_of(as_found(AuditEntry.objects.filter(seq__in=numbers)[:PAGE_SIZE])),
        "count": max(0, last - first + 1) if everything else max(len(counted.numbers), len(found.numbers)),
        "at_least": not everything and counted.low > first,
        "paged": paged,
        "searched": (low, high) if not full and (low, high) != (span.low, span.high) else None,
        "newer": high if first <= high < last else None,
        "older": low if first < low <= last else None,
    }


def _within(found: Found, span: Span) -> Found:
    low, high = max(found.low, span.low), min(found.high, span.high)
    numbers = sorted((seq for seq in found.numbers if low <= seq <= high), reverse=span.newest_first)
    return Found(numbers=numbers, low=low, high=high)
