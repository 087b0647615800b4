"""JSON values as the gateway holds them: checked once, then serialised and digested the same way everywhere."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any, NoReturn

Json = Any
JsonObject = dict[str, Any]

_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(allow_nan=False, sort_keys=True, separators=(",", ":"))


def dump(value: Json) -> str:
    """Compact JSON that keeps the order of keys."""
    return _COMPACT.encode(value)


def digest(value: Json) -> str:
    """SHA-256 in hex, whatever the order of keys. Unlike RFC 8785, it takes 64-bit integers."""
    return hashlib.sha256(_SORTED.encode(value).encode()).hexdigest()


def strings(value: Json) -> Iterator[str]:
    """Every string in a value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


def flaw(value: object, *, depth: int) -> str | None:
    """Why a value could not be shown, digested and forwarded as one and the same thing, or None if it can."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return "a string holds a lone surrogate"
        return None
    if isinstance(value, float):
        return None if math.isfinite(value) else "a number is NaN or infinite"
    if value is None or isinstance(value, int):
        return None
    if not isinstance(value, dict | list):
        return f"a value of type {type(value).__name__} is not JSON"
    if depth <= 0:
        return "it is nested deeper than GOVSITE_MAX_JSON_DEPTH allows"
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        return "an object has a key that is not a string"
    for member in [*value, *value.values()] if isinstance(value, dict) else value:
        if not (type(member) is str and member.isascii()) and (fault := flaw(member, depth=depth - 1)):
            return fault
    return None


def value_of(result: JsonObject) -> Json:
    """The structured content, or else the text parsed as JSON, or else the text itself."""
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    text = "\n".join(part["text"] for part in result.get("content", ()) if part.get("type") == "text")
    try:
        return json.loads(text.removeprefix("\N{BYTE ORDER MARK}"), parse_constant=_refuse, parse_float=_finite)
    except (ValueError, RecursionError):
        return text


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    return float(text) if abs(float(text)) < float("inf") else _refuse(text)
