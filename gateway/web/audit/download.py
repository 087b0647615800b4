"""The log as a download, sent a page at a time however long it is."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django import forms
from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.exports import FORMATS, matching_lines
from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.audit.log import read_head
from gateway.web.audit.filters import Filters
from gateway.web.roles import Viewer, page

_CONTENT_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}


class ExportFilters(Filters):
    payloads = forms.BooleanField(required=False, widget=forms.HiddenInput)


async def _streamed(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain iterator to its end before it sent anything."""
    while chunk := await sync_to_async(lambda: next(chunks, b""))():
        yield chunk


@require_safe
@page(lambda viewer: viewer.auditor)
def export(request: HttpRequest, viewer: Viewer, suffix: str) -> HttpResponseBase:
    form = ExportFilters(request.GET)
    if not form.is_valid():
        return TemplateResponse(request, "pages/audit.html", {"form": form, "filtered": True}, status=400)
    first, last = form.span(read_head().seq)
    if form.search.needs_index and (behind := catch_up(seconds=PAGE_SECONDS)):
        context = {"form": form, "filtered": True, "behind": behind}
        return TemplateResponse(request, "pages/audit.html", context, status=503)
    payloads = form.cleaned_data["payloads"]
    name = f"govsite-audit-{last}{'-filtered' * form.narrows}{'-payloads' * payloads}.{suffix}"
    return StreamingHttpResponse(
        _streamed(FORMATS[suffix](matching_lines(form.search, first, last), payloads)),
        content_type=_CONTENT_TYPES[suffix],
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
