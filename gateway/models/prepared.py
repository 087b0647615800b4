"""Queries on the path of every call. The ORM takes ten times as long to build one as the database takes to run it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

M = TypeVar("M", bound=models.Model)


class _Shared(threading.local):
    cursor: CursorWrapper | None = None


_shared = _Shared()


@contextmanager
def one_cursor() -> Iterator[None]:
    """For all that this thread runs here within the block. To make one takes longer than most statements do."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        _shared.cursor = cursor
        try:
            yield
        finally:
            _shared.cursor = None


def database() -> BaseDatabaseWrapper:
    """As `django.db.connection`, which is looked up again at each use."""
    return _shared.cursor.db if _shared.cursor else connections[DEFAULT_DB_ALIAS]


def execute(sql: str, parameters: Sequence[Any] = ()) -> int:
    """Returns how many rows it changed."""
    with _cursor() as cursor:
        cursor.execute(sql, parameters)
        return int(cursor.cursor.rowcount)


def fetch(sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    with _cursor() as cursor:
        cursor.execute(sql, parameters)
        with cursor.db.wrap_database_errors:
            return list(cursor.cursor.fetchall())


def _cursor() -> AbstractContextManager[CursorWrapper]:
    return nullcontext(_shared.cursor) if _shared.cursor else database().cursor()


class Columns:
    """Some fields of a model's rows, as Python values. `clauses` is the SQL that follows WHERE."""

    def __init__(self, model: type[models.Model], names: Sequence[str], clauses: str) -> None:
        self._fields: list[Any] = [model._meta.get_field(name) for name in names]
        columns = ", ".join(f'"{field.column}"' for field in self._fields)
        self._sql = f"SELECT {columns} FROM {model._meta.db_table} WHERE {clauses}"

    def __call__(self, *parameters: Any) -> list[list[Any]]:
        stored = [stored_time(each) if isinstance(each, datetime) else each for each in parameters]
        rows = [list(row) for row in fetch(self._sql, stored)]
        if rows and self._converters:
            connection = database()
            for row in rows:
                for index, column, convert in self._converters:
                    row[index] = convert(row[index], column, connection)
        return rows

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Any]]:
        connection = database()
        return [
            (index, column, convert)
            for index, column in enumerate(field.cached_col for field in self._fields)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]


class Select(Generic[M]):
    """Whole rows of a model."""

    def __init__(self, model: type[M], clauses: str) -> None:
        self._model = model
        self._names = [field.attname for field in model._meta.concrete_fields]
        self._rows = Columns(model, self._names, clauses)

    def __call__(self, *parameters: Any) -> list[M]:
        return [self._model.from_db(DEFAULT_DB_ALIAS, self._names, row) for row in self._rows(*parameters)]


class Texts:
    """The rows of a `values_list` that never varies. Its columns come unconverted, so they should be text."""

    def __init__(self, rows: models.QuerySet[Any]) -> None:
        self._rows = rows
        self._compiled: dict[str, tuple[str, Sequence[Any]]] = {}

    def __call__(self) -> list[Any]:
        if (vendor := database().vendor) not in self._compiled:
            self._compiled[vendor] = self._rows.all().query.sql_with_params()
        return fetch(*self._compiled[vendor])


@lru_cache(maxsize=16)
def stored_time(time: datetime) -> str | datetime | None:
    """As a parameter of plain SQL. A transaction stores the same few times again and again."""
    return database().ops.adapt_datetimefield_value(time)


def insert(into: str, rows: Sequence[Sequence[Any]], *, at_once: int = 64, ending: str = "") -> None:
    """`into` is a table and its columns. Unlike `executemany`, it does not wait for the GIL again after each row."""
    if not rows:
        return
    places = f"({', '.join(['%s'] * len(rows[0]))})"
    for start in range(0, len(rows), at_once):
        some = rows[start : start + at_once]
        execute(f"INSERT INTO {into} VALUES {', '.join([places] * len(some))} {ending}", [*chain(*some)])
