"""Masks fields and patterns in every copy of a result, or refuses to let the result through."""

from collections.abc import Callable
from functools import cache

from gateway.policy.masking import embedded_json
from gateway.policy.masking.fields import MaskedFields, Trail
from gateway.policy.masking.output_schemas import loosened
from gateway.policy.masking.text import MASKED, TextMask, compile_pattern
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import MaskSpec

# Clients check that a link is a URI, which the marker is not.
MASKED_URI = "about:masked"

# The protocol's own keys, which are never masked fields.
_FIXED = ("type", "mimeType", "size", "isError")
_WORDED = ("text", "uri", "name", "title", "description")


class Unmaskable(Exception):
    """The result must be withheld. The message quotes nothing from it."""


class Mask:
    def __init__(self, spec: MaskSpec) -> None:
        self._fields = MaskedFields(spec.fields)
        self._patterns = [compile_pattern(source) for source in spec.patterns]

    def result(self, result: JsonObject) -> JsonObject:
        """A masked copy of a result in wire form. Raises `Unmaskable`."""
        if not (self._fields or self._patterns):
            return result
        try:
            survey = _Survey(self._fields)
            _rebuilt(result, survey.visit)
            if self._fields and not survey.located and _has_prose(result, survey.read):
                what = "The tool reported an error in" if result.get("isError") else "The result has"
                raise Unmaskable(f"{what} plain text, in which the masked fields cannot be located.")
            return _rebuilt(result, _Rewrite(survey, TextMask(self._patterns, survey.values)).visit)
        except embedded_json.RepeatedKey:
            raise Unmaskable("The result has JSON that repeats a key, so it cannot be masked.") from None
        except RecursionError:
            raise Unmaskable("The result is nested too deeply to be masked.") from None
        except UnicodeError:
            raise Unmaskable("The result has a lone surrogate, so it cannot be masked.") from None
        except (AttributeError, KeyError, TypeError):
            # The protocol lets a server add any key, also one that means something else in another place.
            raise Unmaskable("The result has a form that cannot be masked.") from None

    def text(self, text: str) -> str:
        """Patterns only: text on its own does not show what a field's value is."""
        return TextMask(self._patterns).apply(text.encode(errors="replace").decode())

    def output_schema(self, schema: JsonObject | None) -> JsonObject | None:
        """A schema that a result still fits once it is masked."""
        return loosened(schema) if schema and (self._fields or self._patterns) else schema


class _Survey:
    """The first pass over a result. It gathers the masked fields' values, which may be repeated anywhere."""

    def __init__(self, fields: MaskedFields) -> None:
        self.fields = fields
        self.past = cache(fields.past)
        self.read = cache(embedded_json.read)
        self.located = False
        self.values: set[str] = set()

    def visit(self, value: Json, trail: Trail | None = ()) -> Json:
        """The trail is None inside a masked field."""
        if isinstance(value, dict):
            for key, item in value.items():
                self.visit(item, None if trail is None else self.past(trail, key))
        elif isinstance(value, list):
            for item in value:
                self.visit(item, trail)
        elif isinstance(value, str) and (inner := self.read(value)) is not None:
            self.visit(inner, trail)
        elif trail is None and not isinstance(value, bool | None) and (text := str(value).strip()):
            self.values.add(text)
            self.located = True
        return value


class _Rewrite:
    """The second pass."""

    def __init__(self, survey: _Survey, text_mask: TextMask) -> None:
        self._survey = survey
        self._mask_text = cache(text_mask.apply)

    def visit(self, value: Json, trail: Trail | None = ()) -> Json:
        if trail is None:
            return MASKED
        if isinstance(value, str):
            return self._string(value, trail)
        if isinstance(value, dict):
            return self._object(value, trail)
        if isinstance(value, list):
            return [self.visit(item, trail) for item in value]
        if isinstance(value, bool | None):
            return value
        return value if self._mask_text(text := str(value)) == text else MASKED

    def _object(self, value: JsonObject, trail: Trail) -> JsonObject:
        masked: JsonObject = {}
        for key, item in value.items():
            name = self._mask_text(key)
            while name in masked:
                name = f"{name} {len(masked) + 1}"
            masked[name] = self.visit(item, self._survey.past(trail, key))
        return masked

    def _string(self, text: str, trail: Trail) -> str:
        if (inner := self._survey.read(text)) is not None:
            masked = self.visit(inner, trail)
            return text if masked == inner else embedded_json.write(masked)
        text = self._mask_text(text)
        if self._survey.fields.shown_in(text):
            raise Unmaskable("The result gives a masked field in plain text, where its value cannot be located.")
        return text


def _rebuilt(envelope: JsonObject, visit: Callable[[Json], Json]) -> JsonObject:
    """A result, a content part or a resource, with all that the server chose to say passed through `visit`."""
    if envelope.get("type") in ("image", "audio") or "blob" in envelope:
        raise Unmaskable("The result has binary content, which cannot be masked.")
    rebuilt: JsonObject = {}
    for key, value in envelope.items():
        if key == "content" and isinstance(value, list) and "type" not in envelope:
            rebuilt[key] = [_rebuilt(part, visit) for part in value]
        elif key == "resource" and envelope.get("type") == "resource":
            rebuilt[key] = _rebuilt(value, visit)
        elif key in _FIXED and not isinstance(value, dict | list):
            rebuilt[key] = value
        elif key == "annotations" and isinstance(value, dict):
            rebuilt[key] = {name: value[name] for name in ("audience", "priority", "lastModified") if name in value}
        elif key == "uri":
            rebuilt[key] = value if visit(value) == value else MASKED_URI
        elif key in (*_WORDED, "structuredContent", "_meta"):
            rebuilt[key] = visit(value)
        elif key != "icons":
            rebuilt |= visit({key: value})
    return rebuilt


def _has_prose(result: JsonObject, read: Callable[[str], Json]) -> bool:
    def is_prose(text: str) -> bool:
        inner = read(text)
        return is_prose(inner) if isinstance(inner, str) else inner is None and bool(text.strip())

    parts = (part["resource"] if part["type"] == "resource" else part for part in result.get("content", ()))
    return any(is_prose(part.get("text", "")) for part in parts)
