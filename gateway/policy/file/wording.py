"""Validation errors, in the words of someone who writes YAML."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from gateway.policy.problems import Place, Problem
from gateway.policy.written.specs import ToolSpec

_EXPECTED = {
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    **dict.fromkeys(("tuple_type", "list_type"), "a list, such as [a, b]"),
    **dict.fromkeys(("dict_type", "model_type"), "keys with values, such as {key: value}"),
}
_FOUND = {str: "text", bool: "true or false", int: "a number", float: "a fraction", list: "a list", dict: "a mapping"}


def did_you_mean(word: str, known: Collection[str]) -> str:
    """A sentence with a space before it, or nothing."""
    return "".join(f" Did you mean {match}?" for match in get_close_matches(word[:200].lower(), known, n=1))


def problem_of(error: ErrorDetails, model: type[BaseModel]) -> Problem:
    place = tuple(key for key in error["loc"] if key != "[key]")
    if place[:1] == ("lists",) and len(place) > 3:
        # There is one error for each kind of value that the item could have been.
        return Problem(place[:3], "An item of a list is text without a NUL, a finite number, true or false.")
    if error["type"] == "extra_forbidden":
        in_defaults = len(place) > 3 and (place[0], place[2]) == ("servers", "defaults")
        known = list(_keys_at(ToolSpec, place[3:-1]) if in_defaults else _keys_at(model, place[:-1]))
        hint = did_you_mean(str(place[-1]), known) or f" The keys here are {', '.join(known)}."
        return Problem(place, f"Unknown key.{hint}")
    if error["type"] == "missing":
        return Problem(place, "This key is required. Add it.")
    if expected := _EXPECTED.get(error["type"]):
        # The value is not repeated, since it may be a secret.
        return Problem(place, f"Expected {expected}, but found {_FOUND.get(type(error['input']), 'no value')}.")
    return Problem(place, error["msg"].removeprefix("Value error, ").replace("Input should", "It must") + ".")


def _keys_at(annotation: object, place: Place) -> Iterator[str]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (dict, tuple, list):
        if place:
            yield from _keys_at(arguments[1 if origin is dict else 0], place[1:])
    elif origin is not None:
        for argument in arguments:
            yield from _keys_at(argument, place)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not place:
            yield from fields
        elif field := fields.get(str(place[0])):
            yield from _keys_at(field.annotation, place[1:])
