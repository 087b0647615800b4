"""Every model's rows, as values that do not depend on the database."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.apps import apps
from django.apps.registry import Apps
from django.db import connection, models, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from gateway.models.columns import JsonText

# Log-ins, which are bearer secrets, their forms, and the leases of processes that will be gone.
_LEFT_OUT = {"sessions.session", "gateway.sentform", "gateway.worker", "gateway.hold"}
# Restored, a client's tokens would work again though they had since been spent or revoked.
_LEFT_OUT |= {"oauth2_provider.grant", "oauth2_provider.accesstoken", "oauth2_provider.refreshtoken"}
# These are worked out again from the restored log.
_DERIVED = {"gateway.indexhead", "gateway.indexedentry", "gateway.daycount", "gateway.usecount"}
# A row can be as large as a result, so only a few are in memory at once.
ROWS_AT_ONCE = 50


class Table:
    def __init__(self, model: type[models.Model]) -> None:
        self.name = model._meta.label_lower
        self.rows = model._base_manager.all()
        self._fields = model._meta.local_concrete_fields
        self.columns = [str(field.column) for field in self._fields]
        self._table = model._meta.db_table
        self._quoted = connection.ops.quote_name(self._table)
        self._counter = model._meta.auto_field

    def read(self) -> Iterator[Sequence[Any]]:
        # JSON text is not parsed, so that it comes back byte for byte.
        columns = [Cast(f.attname, models.TextField()) if isinstance(f, JsonText) else f.attname for f in self._fields]
        return self.rows.order_by("pk").values_list(*columns).iterator(ROWS_AT_ONCE)

    def insert(self, rows: Sequence[Sequence[Any]], columns: Sequence[str] = ()) -> None:
        """In SQL, so that no signal fires and no `auto_now` rewrites a time. `columns` is the rows' own order."""
        columns = columns or self.columns
        fields = [self._fields[self.columns.index(column)] for column in columns]
        names, places = ", ".join(map(connection.ops.quote_name, columns)), ", ".join(["%s"] * len(columns))
        values = [[_stored(field, value) for field, value in zip(fields, row, strict=True)] for row in rows]
        with connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {self._quoted} ({names}) VALUES ({places})", values)

    def clear(self) -> None:
        _execute(f"DELETE FROM {self._quoted}")

    def last_id(self) -> int:
        """The last id given out, even if its row is gone: a vote names its voter by id, so none may be reused."""
        if self._counter is None:
            return 0
        if connection.vendor == "postgresql":
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            return _execute(query, self._quoted, self._counter.column) or 0
        return _execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", self._table) or 0

    def continue_after(self, last_id: int) -> None:
        if self._counter is None:
            return
        last_id = max(last_id, self.last_id(), self.rows.aggregate(last=models.Max("pk"))["last"] or 0)
        if connection.vendor != "postgresql":
            _execute("DELETE FROM sqlite_sequence WHERE name = %s", self._table)
            _execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", self._table, last_id)
        elif last_id:
            _execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", self._quoted, self._counter.column, last_id)


def tables(schema: Apps = apps) -> list[Table]:
    stored = (m for m in schema.get_models(include_auto_created=True) if m._meta.managed and not m._meta.proxy)
    kept = (Table(m) for m in stored if m._meta.label_lower not in _LEFT_OUT | _DERIVED)
    return sorted(kept, key=lambda table: table.name)


def migrations() -> list[str]:
    return sorted(f"{app}.{name}" for app, name in MigrationRecorder(connection).applied_migrations())


@contextmanager
def snapshot() -> Iterator[None]:
    """All reads see one moment, and hold up no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            _execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    # `atomic` would take the write lock.
    _execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.rollback()


def as_text(value: object) -> str:
    """For what JSON has no type for, the text that its field's `to_python` reads."""
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return duration_iso_string(value)
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case Decimal() | UUID():
            return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


def _stored(field: "models.Field[Any, Any]", value: Any) -> Any:
    if value is None or isinstance(field, JsonText):
        return value
    return field.get_db_prep_save(field.to_python(value), connection)


def _execute(statement: str, *values: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone()[0] if cursor.description else None
