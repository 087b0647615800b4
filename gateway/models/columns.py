"""Column types and defaults that several models share."""

import json
import secrets
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from django import forms
from django.db import models

from gateway.costs.ahead import grows_with
from gateway.policy.values import Json, dump_any_size

_load = grows_with(0)(json.loads)


def new_id(prefix: str) -> str:
    """Ids cannot be guessed, and say nothing about how much other agents do."""
    return f"{prefix}_{secrets.token_hex(8)}"


def choices_of(members: Iterable[StrEnum]) -> list[tuple[str, str]]:
    return [(member.value, member.value) for member in members]


class JsonText(models.Field[Any, Any]):
    """JSON kept as text. PostgreSQL's jsonb would reorder keys, rewrite numbers and refuse an escaped NUL."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Json:
        return None if value is None else _load(value)

    def get_prep_value(self, value: Json) -> str | None:
        return None if value is None else dump_any_size(value)

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        return super().formfield(*args, **{"form_class": forms.JSONField, **kwargs})


class StoredBytes(models.Func):
    """A text column as stored. SQLite would fail a whole query for one damaged value that it cannot decode."""

    template = "CAST(%(expressions)s AS BLOB)"
    output_field = models.BinaryField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="convert_to(%(expressions)s, 'UTF8')")


class StoredStart(StoredBytes):
    """At least `length` bytes of it. PostgreSQL fetches no more of a large value than that."""

    template = "substr(CAST(%(expressions)s AS BLOB), 1, %(length)d)"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="convert_to(substr(%(expressions)s, 1, %(length)d), 'UTF8')")
