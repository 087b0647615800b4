"""Numbered pages of a long list."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet


def page_of(rows: QuerySet[Any], size: int, number: str | None) -> Page[Any]:
    """The database tests every row that it skips, so a page is read from the nearer end. No two rows may tie."""
    page = Paginator(rows, size).get_page(number)
    before, after = page.start_index() - 1, page.paginator.count - page.end_index()
    if before > after:
        page.object_list = list(rows.reverse()[after : page.paginator.count - before])[::-1]
    return page
