"""JSON that arrives inside a string. It is written back with its numbers exactly as the server wrote them."""

import json
import re
from dataclasses import dataclass

from gateway.policy.values import Json, JsonObject

_OPENING = re.compile(r'[\s\ufeff]*(?=[{\["])')


class RepeatedKey(Exception):
    """Readers disagree on which of the two values counts."""


@dataclass(frozen=True, slots=True)
class Numeral:
    text: str

    def __str__(self) -> str:
        return self.text


def read(text: str) -> Json:
    """The object, list or string that the whole text spells, or None."""
    opening = _OPENING.match(text)
    try:
        return _DECODER.decode(text[opening.end() :]) if opening else None
    except ValueError:
        return None


def write(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_encode(key)}: {write(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(write, value)) + "]"
    return value.text if isinstance(value, Numeral) else _encode(value)


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(members := dict(pairs)) < len(pairs):
        raise RepeatedKey
    return members


_encode = json.JSONEncoder(ensure_ascii=False).encode
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral, strict=False
)
