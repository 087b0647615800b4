"""Frozen values that every call makes. As dataclasses, making them would take a twentieth of its time."""

from dataclasses import fields, make_dataclass
from functools import cache
from typing import Any

from msgspec import Struct


@cache
def _fields_of(kind: type[Struct]) -> dict[str, Any]:
    return {each.name: each for each in fields(make_dataclass(kind.__name__, kind.__struct_fields__))}


class _DataclassFields:
    def __get__(self, record: Struct | None, kind: type[Struct]) -> dict[str, Any]:
        return _fields_of(kind)


class Record(Struct, frozen=True):
    """`replace`, `fields` and `asdict` take it for a dataclass."""

    __dataclass_fields__ = _DataclassFields()
