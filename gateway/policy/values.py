"""JSON values as the gateway holds them: checked once, then serialised and digested the same way everywhere."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

from gateway.costs.ahead import grows_with
from gateway.costs.pieces import in_pieces
from gateway.costs.weights import LIGHT, weight

Json = Any
JsonObject = dict[str, Any]

# What stands in place of a server's secret.
REDACTED = "[secret]"

_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(allow_nan=False, sort_keys=True, separators=(",", ":"))

# Enough to tell any two doubles apart.
_DOUBLE_DIGITS = 17


class _Rounded(float):
    """The nearest double to a number that no double stands for."""


def _number(text: str) -> float:
    number = float(text)
    if repr(number) == text or math.isinf(number):
        return number
    with suppress(ArithmeticError):
        written = Decimal(text)
        digits = len(bytes(written.as_tuple().digits).rstrip(b"\0")) or 1
        # Not every printer picks the shortest digits: C's %.17g writes 0.1 as 0.10000000000000001.
        if digits <= _DOUBLE_DIGITS and written in (Decimal(repr(number)), Decimal(f"{number:.{digits - 1}e}")):
            return number
    return _Rounded(number)


def yielding_reader(number: Callable[[str], float] = lambda text: float(text)) -> json.JSONDecoder:
    """The C parser keeps the GIL until it calls Python."""
    return json.JSONDecoder(parse_float=number, parse_int=lambda text: int(text), object_hook=lambda x: x)


_READER = json.JSONDecoder(parse_float=_number)
_YIELDING_READER = yielding_reader(_number)


def parse(source: str | bytes) -> Json:
    """As `json.loads`, but a number that had to be rounded is marked, and is then a `flaw`."""
    text = source if isinstance(source, str) else source.decode(json.detect_encoding(source), "surrogatepass")
    return (_READER if len(text) <= LIGHT else _YIELDING_READER).decode(text)


def dump(value: Json) -> str:
    """Compact JSON that keeps the order of keys."""
    return _COMPACT.encode(value)


def _plain(value: object) -> Json:
    """A Python program's arguments may be of a subclass, as NumPy's numbers are."""
    return json.loads(dump(value))


_WRITER = msgspec.json.Encoder(enc_hook=_plain)


def encode(value: Json) -> bytes:
    """Ten times as fast as `dump`, for a value with no `flaw`. It spells some numbers otherwise, so digests differ."""
    return _WRITER.encode(value)


def encode_in_steps(value: Json) -> bytes:
    """`dump` in UTF-8. For a heavy value, as `encode` would keep other threads waiting."""
    return b"".join([piece.encode() for piece in in_pieces(_COMPACT, value)])


def dump_any_size(value: Json) -> str:
    """As `dump`, for what an agent or a server sent."""
    return dump(value) if weight(value) <= LIGHT else _yielding(_COMPACT, value)


def digest_any_size(value: Json) -> str:
    """As `digest`, for what an agent or a server sent."""
    return digest(value) if weight(value) <= LIGHT else hashlib.sha256(_yielding(_SORTED, value).encode()).hexdigest()


@grows_with(1)
def _yielding(encoder: json.JSONEncoder, value: Json) -> str:
    return "".join(in_pieces(encoder, value))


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


def flaw(value: object, *, depth: int, may_round: bool = False) -> str | None:
    """Why a value could not be shown, digested and forwarded as one and the same thing, or None if it can."""
    if not isinstance(value, (dict, list)):
        return _flaw_of_scalar(value, may_round)
    if depth <= 0:
        return "it is nested deeper than GOVSITE_MAX_JSON_DEPTH allows"
    if isinstance(value, dict):
        try:
            keys = "".join(value)
        except TypeError:
            return "an object has a key that is not a string"
        if not keys.isascii() and (fault := _flaw_of_scalar(keys, may_round)):
            return fault
    for member in value.values() if isinstance(value, dict) else value:
        if type(member) is int or (type(member) is str and member.isascii()):
            continue
        if fault := flaw(member, depth=depth - 1, may_round=may_round):
            return fault
    return None


def _flaw_of_scalar(value: object, may_round: bool) -> str | None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return "a string holds a lone surrogate"
        return None
    if isinstance(value, _Rounded) and not may_round:
        return f"a number would be rounded to {value!r}, as a double cannot hold it. Send that, or send it as text"
    if isinstance(value, float):
        return None if math.isfinite(value) else "a number is NaN or infinite"
    return None if value is None or isinstance(value, int) else f"a value of type {type(value).__name__} is not JSON"


@grows_with(0)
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
