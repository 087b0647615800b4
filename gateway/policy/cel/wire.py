"""The wire form of Protocol Buffers, as far as compiled expressions need it."""

from collections import defaultdict
from typing import Any


def fields_of(data: bytes) -> dict[int, list[Any]]:
    """One Protocol Buffers message, by field number."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, at = _varint(data, at)
            fields[number].append(value)
        else:
            size, at = _varint(data, at) if wire_type == 2 else (8 if wire_type == 1 else 4, at)
            fields[number].append(data[at : at + size])
            at += size
    return fields


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def encoded(fields: dict[int, list[Any]]) -> bytes:
    return b"".join(
        _as_varint(number * 8) + _as_varint(value)
        if isinstance(value, int)
        else _as_varint(number * 8 + 2) + _as_varint(len(value)) + value
        for number, values in fields.items()
        for value in values
    )


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _as_varint(value >> 7)
