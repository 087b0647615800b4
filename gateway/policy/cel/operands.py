"""JSON values as expressions take them."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

from gateway.costs.weights import StoredList
from gateway.policy.values import Json


class EvaluationError(Exception):
    """The expression has no answer for these values. The message quotes none of them."""


class EvaluationStopped(EvaluationError):
    """With more time or memory it might have had one."""


def exact(value: object) -> Json:
    """The same JSON value in the types that the library takes, if it would arrive whole."""
    if isinstance(value, str):
        # The library cuts a string at NUL, so a rule would see less than the tool gets.
        if "\0" in value or not (value.isascii() or not re.search("[\ud800-\udfff]", value)):
            raise EvaluationError("a string holds a NUL or a lone surrogate")
        return str(value)
    if value is None or (isinstance(value, int) and -(2**63) <= value < 2**64):
        return value
    if isinstance(value, (list, tuple)):
        return [exact(item) for item in value]
    if isinstance(value, (dict, Mapping)) and all(isinstance(key, str) for key in value):
        return {exact(key): exact(item) for key, item in value.items()}
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, StoredList):
        return exact(list(value))
    raise EvaluationError("a number is out of range" if isinstance(value, int | float) else "a value is not JSON")


def members_of(items: Json) -> frozenset[object]:
    return (_kept_members if isinstance(items, tuple) else _members)(_Identical(items))


class _Identical:
    """A cache key that costs the same for a list of any length."""

    def __init__(self, items: Json) -> None:
        self.items = items

    def __hash__(self) -> int:
        return id(self.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identical) and other.items is self.items


def _members(key: _Identical) -> frozenset[object]:
    return frozenset(map(member, exact(key.items)))


# A policy's lists are tuples, which cannot change, and the same ones serve every call.
_kept_members = lru_cache(maxsize=256)(_members)


def member(value: Json) -> object:
    """Equal just when CEL's values are: 1 is 1.0, and is not true."""
    if isinstance(value, list):
        return tuple(map(member, value))
    if isinstance(value, dict):
        return frozenset((key, member(item)) for key, item in value.items())
    return (bool, value) if isinstance(value, bool) else value
