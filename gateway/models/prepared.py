"""Queries on the path of every call. The ORM takes ten times as long to build one as the database takes to run it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

M = TypeVar("M", bound=models.Model)


class Select(Generic[M]):
    """Whole rows of a model. `clauses` is the SQL that follows WHERE."""

    def __init__(self, model: type[M], clauses: str) -> None:
        self._model = model
        self._fields = model._meta.concrete_fields
        self._names = [field.attname for field in self._fields]
        columns = ", ".join(f'"{field.column}"' for field in self._fields)
        self._sql = f"SELECT {columns} FROM {model._meta.db_table} WHERE {clauses}"

    def __call__(self, *parameters: Any) -> list[M]:
        connection = connections[DEFAULT_DB_ALIAS]
        stored = [connection.ops.adapt_datetimefield_value(p) if isinstance(p, datetime) else p for p in parameters]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, stored)
            rows = [list(row) for row in cursor.fetchall()]
        for row in rows:
            for index, column, convert in self._converters:
                row[index] = convert(row[index], column, connection)
        return [self._model.from_db(DEFAULT_DB_ALIAS, self._names, row) for row in rows]

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Any]]:
        connection = connections[DEFAULT_DB_ALIAS]
        columns: list[Any] = [field.cached_col for field in self._fields]
        return [
            (index, column, convert)
            for index, column in enumerate(columns)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]


def insert(into: str, rows: Sequence[Sequence[Any]], *, at_once: int = 64, ending: str = "") -> None:
    """`into` is a table and its columns. Unlike `executemany`, it does not wait for the GIL again after each row."""
    if not rows:
        return
    places = f"({', '.join(['%s'] * len(rows[0]))})"
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            cursor.execute(f"INSERT INTO {into} VALUES {', '.join([places] * len(some))} {ending}", [*chain(*some)])
