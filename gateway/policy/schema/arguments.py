"""What a tool's input schema says about its arguments. Every schema here has passed `definition_fault`."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from jsonschema_rs import ReferencingError, ValidationError, ValidationErrorKind, Validator

from gateway.costs.ahead import Stopped, grows_with
from gateway.policy.schema.bounded import PatternValidator
from gateway.policy.schema.faults import Location, parts_of
from gateway.policy.schema.narrowing import Narrowing, Paths, arrived, past_item, past_key
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import Json, JsonObject

Resolution = Literal["named", "open", "absent"]

_LONGEST_KEY = 64
_LONGEST_FIELD = 160
_LONGEST_MESSAGE = 240


def without(schema: JsonObject, paths: Iterable[ArgumentPath]) -> JsonObject:
    """A copy that does not mention these arguments, except in prose. It hides; `sent_in` enforces."""
    hidden = frozenset(paths)
    return Narrowing(schema).without(hidden) if hidden else copy.deepcopy(schema)


@grows_with(1)
def unnamed_key(schema: JsonObject, arguments: JsonObject, paths: Iterable[ArgumentPath]) -> str | None:
    """The first key that neither `properties` nor an argument scope names. It could be an alias of a scoped one."""
    location = _unnamed(arguments, Place.top(schema), frozenset(paths))
    return None if location is None else _field(location)


def _unnamed(value: Json, place: Place, paths: Paths) -> Location | None:
    if arrived(paths):
        return None
    if isinstance(value, dict):
        names = {*place.names, *(path.steps[0] for path in paths if path.steps[0] != EACH)}
        for key, item in value.items():
            if key not in names:
                return [key]
            if isinstance(item, dict | list) and (found := _unnamed(item, place.under(key), past_key(paths, key))):
                return [key, *found]
    elif isinstance(value, list):
        places, inside = [place.item(index) for index in range(place.positions + 1)], past_item(paths)
        for index, item in enumerate(value):
            if found := _unnamed(item, places[min(index, len(places) - 1)], inside):
                return [index, *found]
    return None


def resolve(schema: JsonObject, path: ArgumentPath) -> Resolution:
    """Whether the schema names an argument, leaves it to an open-ended object, or has no room for it.

    Most schemas list their properties and say nothing of others. That counts as no room, or no typo would be caught.
    """
    return _resolve(Place.top(schema), path)


def _resolve(place: Place, path: ArgumentPath) -> Resolution:
    if not place.nodes:
        return "absent"
    if not path.steps:
        return "named"
    if inside := path.past_item():
        found, is_open = {_resolve(place.item(), inside)}, place.untyped
    else:
        found = {_resolve(place.under(name), rest) for name in place.names if (rest := path.past_key(name))}
        is_open = not found and place.invites_other_keys
    return "named" if "named" in found else "open" if is_open or "open" in found else "absent"


def open_objects(schema: JsonObject) -> list[str]:
    """The arguments that may hold keys but name none. A shared definition is reported where it is first used."""
    found = []
    seen: dict[int, JsonObject] = {}
    waiting: list[tuple[tuple[str, ...], Place]] = [((), Place.top(schema))]
    while waiting:
        steps, place = waiting.pop(0)
        if steps and place.nameless:
            found.append(str(ArgumentPath(steps)))
        fresh = Place(schema, tuple(node for node in place.nodes if id(node) not in seen))
        if fresh.nodes:
            seen |= {id(node): node for node in fresh.nodes}
            waiting += [((*steps, name), place.under(name)) for name in fresh.names]
            waiting.append(((*steps, EACH), fresh.item()))
    return found


@grows_with(1)
def explain(
    validator: Validator | PatternValidator, arguments: JsonObject, schema: JsonObject | None = None
) -> str | None:
    """One short sentence that names a field which breaks the validator's `schema`, or None if none does."""
    if not isinstance(validator, PatternValidator):
        return None if validator.is_valid(arguments) else _fault(validator, arguments, schema)
    try:
        return None if validator.check(arguments) else validator.apply(_fault, arguments, schema)
    except Stopped as error:
        return f"The check against the schema's patterns was stopped, as {error}. Send less text."


def _fault(validator: Validator, arguments: JsonObject, schema: JsonObject | None) -> str:
    location: Location = ()
    with suppress(ValueError, LookupError, TypeError, AttributeError, ReferencingError):
        location, value, schemas = (parts := parts_of(schema or {})).close_in(arguments)
        if parts.is_quick_to_explain(value):
            judges = [parts.validator(each) for each in schemas] if location else [validator]
            if error := _furthest([found for judge in judges if (found := _error_of(judge, value))]):
                return _sentence(error, location)
        elif isinstance(value, dict) and (missing := [n for n in schemas[0].get("required", ()) if n not in value]):
            return f"Argument {_field([*location, missing[0]])} is required."
    what = f"Argument {_field(location)} does" if location else "The arguments do"
    return f"{what} not fit the tool's schema."


def _error_of(validator: Validator, value: Json) -> ValidationError | None:
    try:
        validator.validate(value)
    except ValidationError as error:
        return _most_specific(error)
    return None


def _most_specific(error: ValidationError) -> ValidationError:
    """Of alternatives that all failed, the one that got furthest. An optional object is written as alternatives."""
    if not isinstance(error.kind, ValidationErrorKind.AnyOf | ValidationErrorKind.OneOfNotValid):
        return error
    return _furthest([_most_specific(branch[0]) for branch in error.kind.context if branch]) or error


def _furthest(causes: list[ValidationError]) -> ValidationError | None:
    return max(
        causes,
        key=lambda cause: (len(cause.instance_path), not isinstance(cause.kind, ValidationErrorKind.Type)),
        default=None,
    )


def _sentence(error: ValidationError, within: Location) -> str:
    location, kind = [*within, *error.instance_path], error.kind
    if isinstance(kind, ValidationErrorKind.Required):
        return f"Argument {_field([*location, kind.property])} is required."
    if isinstance(kind, ValidationErrorKind.AdditionalProperties | ValidationErrorKind.UnevaluatedProperties):
        return f"Argument {_field([*location, kind.unexpected[0]])} is not one that this tool takes."
    fault = error.message
    if len(fault) > _LONGEST_MESSAGE or not fault.isprintable():
        fault = f"it breaks the schema's {_field(error.schema_path[-1:])} rule"
    return f"Argument {_field(location)} is invalid: {fault}." if location else f"The arguments are invalid: {fault}."


def _field(location: Location) -> str:
    """As in `updates[0].owner`. Keys come from the agent, so they are cut short and kept on one line."""
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{_key(step)}" for step in location)
    return _cut(text.removeprefix("."), _LONGEST_FIELD)


def _key(key: str) -> str:
    key = _cut(key, _LONGEST_KEY)
    return key if key and key.isprintable() else ascii(key)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."
