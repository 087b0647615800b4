"""Rows as a page showed them, so that its buttons act on no other version."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Model, prefetch_related_objects
from django.http import HttpRequest, QueryDict
from django.utils.http import urlencode
from django.utils.text import Truncator

from gateway.web.forms.on_screen import OutOfDate, fingerprint, on_screen

# No row's key is empty.
_COUNT = ""


def names_of(rows: Iterable[object]) -> str:
    return Truncator(", ".join(map(str, rows))).chars(200)


def row_fingerprint(row: Model, more: object = None) -> str:
    columns = [getattr(row, c.attname) for c in row._meta.fields if c.editable and c.name != "last_login"]
    links = [sorted(each.pk for each in getattr(row, c.name).all()) for c in row._meta.many_to_many]
    return fingerprint((columns, links, more))


def rows_on_screen(rows: Iterable[Model], count: int = 0) -> str:
    """`count` is of all the list's pages."""
    return urlencode(_fingerprints(rows) | {_COUNT: count})


def shown_keys(request: HttpRequest) -> set[str]:
    return set(QueryDict(on_screen(request))) - {_COUNT}


def refuse_changed(request: HttpRequest, rows: Mapping[str, Model | None]) -> None:
    """By key. A row that is gone is None."""
    if (sent := on_screen(request)) is None:
        return
    shown, now = QueryDict(sent), _fingerprints(filter(None, rows.values()))
    if changed := [row or "a row" for key, row in rows.items() if row is None or now[key] != shown.get(key)]:
        raise OutOfDate(f"Someone changed {names_of(changed)} after you opened the page. Check it, and try again.")


def refuse_other_count(request: HttpRequest, count: int) -> None:
    if (sent := on_screen(request)) is not None and QueryDict(sent).get(_COUNT) != str(count):
        raise OutOfDate(f"The list has changed since you opened it, and has {count} rows. Check it, and try again.")


def _fingerprints(rows: Iterable[Model]) -> dict[str, Any]:
    if listed := list(rows):
        prefetch_related_objects(listed, *(field.name for field in listed[0]._meta.many_to_many))
    return {str(row.pk): row_fingerprint(row) for row in listed}
