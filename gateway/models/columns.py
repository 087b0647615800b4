"""Column types and defaults that several models share."""

import json
import secrets
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from django import forms
from django.db import models

from gateway.policy.values import Json, dump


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
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Json) -> str | None:
        return None if value is None else dump(value)

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        return super().formfield(*args, **{"form_class": forms.JSONField, **kwargs})
