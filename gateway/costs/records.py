"""Frozen values that every call makes. As dataclasses, making them would take a twentieth of its time."""

from dataclasses import Field, field, fields, make_dataclass
from functools import cache
from typing import Any

from msgspec import NODEFAULT, Struct, structs


@cache
def _fields_of(kind: type[Struct]) -> dict[str, Field[Any]]:
    def twin(each: structs.FieldInfo) -> Any:
        given = {"default": each.default, "default_factory": each.default_factory}
        return each.name, each.type, field(**{name: value for name, value in given.items() if value is not NODEFAULT})

    dataclass = make_dataclass(kind.__name__, map(twin, structs.fields(kind)), kw_only=True)
    return {each.name: each for each in fields(dataclass)}


class _DataclassFields:
    def __get__(self, record: Struct | None, kind: type[Struct]) -> dict[str, Field[Any]]:
        return _fields_of(kind)


class Record(Struct, frozen=True):
    """`dataclasses.replace`, `fields` and `asdict` work on it. A subclass is a record, and takes no `@dataclass`."""

    __dataclass_fields__ = _DataclassFields()
