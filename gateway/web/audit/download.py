"""The log as a download, sent a page at a time however long it is."""

import csv
import io
import json
from collections.abc import AsyncIterator, Callable, Iterator

from asgiref.sync import sync_to_async
from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.chain import entry_hash, parsed
from gateway.audit.log import read_head
from gateway.audit.stored import pages
from gateway.policy.visible import visible
from gateway.web.audit.pages import Filters
from gateway.web.roles import Viewer, page

COLUMNS = (
    *("seq", "at", "kind", "actor", "agent", "run", "tool", "verdict", "reason", "rule", "status", "state"),
    *("approval", "action", "policy"),
)
# With their full-width forms, which some spreadsheets take for them.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")

Page = list[tuple[int, bytes]]


def cell(value: object) -> str:
    """Text that no spreadsheet runs as a formula."""
    text = visible(value if isinstance(value, str) else json.dumps(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


def _as_lines(source: Iterator[Page]) -> Iterator[bytes]:
    return (b"".join(line + b"\n" for _, line in rows) for rows in source)


def _as_csv(source: Iterator[Page]) -> Iterator[bytes]:
    # Without a BOM, Excel reads UTF-8 as the locale's encoding.
    yield _csv_of([[*COLUMNS, "hash", "line"]]).encode("utf-8-sig")
    for rows in source:
        yield _csv_of([_cells(seq, line) for seq, line in rows]).encode()


def _cells(seq: int, line: bytes) -> list[str]:
    entry = parsed(line) or {"seq": seq}
    return [*(cell(entry.get(name, "")) for name in COLUMNS), entry_hash(line), cell(line.decode(errors="replace"))]


def _csv_of(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


_FORMATS: dict[str, tuple[str, Callable[[Iterator[Page]], Iterator[bytes]]]] = {
    "jsonl": ("application/jsonl", _as_lines),
    "csv": ("text/csv; charset=utf-8", _as_csv),
}


async def _streamed(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain iterator to its end before it sent anything."""
    while chunk := await sync_to_async(lambda: next(chunks, b""))():
        yield chunk


@require_safe
@page(lambda viewer: viewer.auditor)
def export(request: HttpRequest, viewer: Viewer, suffix: str) -> HttpResponseBase:
    form = Filters(request.GET, label_suffix="")
    if not form.is_valid():
        return TemplateResponse(request, "pages/audit.html", {"form": form, "filtered": True}, status=400)
    content_type, render = _FORMATS[suffix]
    first, last = form.span(read_head().seq)
    name = f"govsite-audit-{last}{'-filtered' if form.narrows else ''}.{suffix}"
    return StreamingHttpResponse(
        _streamed(render(pages(form.matching().filter(seq__lte=last), after=first - 1))),
        content_type=content_type,
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
