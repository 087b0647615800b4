"""Checking a value against a schema that has patterns.

The library keeps the GIL while it matches, and its limit on backtracking does not bound the time. So a check runs here
only if it is sure to be quick, and otherwise in a child. The answer is the same.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jsonschema_rs

from gateway.costs.ahead import Compared, Stopped, grows_with, worked_out
from gateway.costs.bounded import bounded
from gateway.costs.patterns import extent_of
from gateway.policy.schema.validators import lenient_validator, strict_validator
from gateway.policy.values import Json, JsonObject, strings

T = TypeVar("T")

# Characters times positions: some 10 ms at worst.
_BUDGET = 500_000
# Enough for the usual look-arounds, at the start of a pattern. Past its limit, the library calls a value invalid.
_QUICK_BACKTRACKS = 10
_REFERENCES = frozenset({"$ref", "$dynamicRef", "$recursiveRef"})
_REFERRED_TO = ("$defs", "definitions")

Build = Callable[..., Any]


class PatternValidator(Compared):
    def __init__(self, build: Build, schema: JsonObject) -> None:
        self._build, self._schema = build, schema
        self._backtracks = any(extent_of(pattern).backtracks for pattern in _patterns_in(schema))
        self._here: jsonschema_rs.Validator = build(schema, _QUICK_BACKTRACKS if self._backtracks else None)
        # What a character costs in each property, so that a long text is not charged for another argument's pattern.
        named = properties if isinstance(properties := schema.get("properties"), dict) else {}
        rest = {word: each for word, each in schema.items() if each is not named and word not in _REFERRED_TO}
        whole = _rate_of(schema)
        self._rate = whole if _refers(rest) else _rate_of(rest)
        self._rates = {name: whole if _refers(each) else self._rate + _rate_of(each) for name, each in named.items()}

    def parts(self) -> object:
        return self._build, self._schema

    def is_valid(self, value: JsonObject) -> bool:
        """One that cannot be checked is not."""
        try:
            return self.check(value)
        except Stopped:
            return False

    def validate(self, value: JsonObject) -> None:
        """As the library's, with no bound on its time. It and `iter_errors` are only for others' programs."""
        self._build(self._schema).validate(value)

    def iter_errors(self, value: JsonObject) -> Iterator[jsonschema_rs.ValidationError]:
        yield from self._build(self._schema).iter_errors(value)

    @grows_with(1)
    def check(self, value: JsonObject) -> bool:
        """Raises `Stopped`."""
        if self._is_quick(value) and ((valid := self._here.is_valid(value)) or not self._backtracks):
            return valid
        return self.apply(_is_valid, value)

    def apply(self, work: Callable[..., T], value: JsonObject, *more: Any) -> T:
        """`work(the library's validator, value, *more)`. Raises `Stopped`."""
        if not self._backtracks and self._is_quick(value):
            return work(self._here, value, *more)
        answer: T = worked_out(bounded, _as_child, self._build, self._schema, work, value, *more)
        return answer

    def _is_quick(self, value: JsonObject) -> bool:
        left: float = _BUDGET
        for name, item in value.items():
            left -= self._rate * (len(name) + 1)
            for text in strings(item) if (rate := self._rates.get(name, self._rate)) else ():
                if (left := left - rate * (len(text) + 1)) < 0:
                    return False
        return left >= 0


Validator = jsonschema_rs.Validator | PatternValidator


def bounded_validator(schema: JsonObject) -> Validator:
    """As `lenient_validator`, for what an agent or a server wrote."""
    return PatternValidator(lenient_validator, schema) if any(_patterns_in(schema)) else lenient_validator(schema)


def bounded_strict_validator(schema: JsonObject) -> Validator | None:
    strict = strict_validator(schema)
    return PatternValidator(strict_validator, schema) if strict and any(_patterns_in(schema)) else strict


def _as_child(build: Build, schema: JsonObject, work: Callable[..., T], value: JsonObject, *more: Any) -> T:
    return work(build(schema), value, *more)


def _is_valid(validator: jsonschema_rs.Validator, value: JsonObject) -> bool:
    return validator.is_valid(value)


def _refers(node: Json) -> bool:
    return not _REFERENCES.isdisjoint(strings(node))


def _rate_of(node: Json) -> float:
    extents = map(extent_of, _patterns_in(node))
    return sum(each.positions * (1 + _QUICK_BACKTRACKS * each.backtracks) for each in extents)


def _patterns_in(node: Json) -> Iterator[str]:
    """Under any keyword, since a reference can lead anywhere."""
    if isinstance(node, dict):
        if isinstance(pattern := node.get("pattern"), str):
            yield pattern
        if isinstance(patterns := node.get("patternProperties"), dict):
            yield from patterns
    for each in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _patterns_in(each)
