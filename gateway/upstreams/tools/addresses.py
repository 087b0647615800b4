"""Whether a tool's arguments can say where its request goes, judged by its schema's look."""

import re

from gateway.policy.values import Json, JsonObject, strings

_NAME = re.compile(
    r"(ur[li]s?|href|host(name)?s?|domains?|endpoints?|address(es)?|e?mails?|recipients?|webhooks?)\d*(_|$)"
    r"|(^|_)(addr|b?cc|callback|channel|dest|destination|dsn|feed|fqdn|ip|ipv[46]|link|origin|peer|phone|proxy"
    r"|receiver|registry|remote|server|site|src|web_?page|website)s?\d*(_|$)"
    r"|^(send_|reply_|forward_)?to(_|$)|^connection"
)
_FORMAT = re.compile(r"ur[il]|iri|hostname|email|ipv[46]")
_WORDING = re.compile(
    r"\b(ur[li]|host|hostname|domain|endpoint|(ip|web|e-?mail|server) address(es)?|recipient|phone number|link to"
    r"|web ?(site|page) to)s?\b",
    re.IGNORECASE,
)
_VALUES = ("pattern", "default", "examples", "example")
_BRANCHES = ("allOf", "anyOf", "oneOf", "$ref")


def takes_address(schema: Json) -> bool:
    """At any depth. What the schema leaves open may hold one, so counts."""
    if not isinstance(schema, dict):
        return True
    # The top is only a list of arguments, and its description is about the tool.
    return _below(schema)


def _is_address(name: str, schema: Json) -> bool:
    if not isinstance(schema, dict):
        return schema is True
    if schema.get("type") == "boolean" or schema.get("format") in ("date", "date-time"):
        return False
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()
    free_form = schema.get("type") in ("object", ["object", "null"]) and not schema.keys() & {"properties", *_BRANCHES}
    return bool(
        _NAME.search(words)
        or _FORMAT.search(str(schema.get("format", "")))
        or _WORDING.search(f"{schema.get('title', '')} {schema.get('description', '')}")
        or any(re.search(r"https?\b|://", text) for key in _VALUES for text in strings(schema.get(key)))
        or (free_form and schema.get("additionalProperties") is not False)
        or _below(schema)
    )


def _below(schema: JsonObject) -> bool:
    others = ("additionalProperties", "patternProperties", "unevaluatedProperties")
    if any(schema.get(key) for key in others) or not str(schema.get("$ref", "#")).startswith("#"):
        return True
    inner: list[tuple[str, Json]] = []
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions", "dependentSchemas") and isinstance(value, dict):
            inner += value.items()
        elif key in ("allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems", "additionalItems", "contains"):
            inner += [("", each) for each in (value if isinstance(value, list) else [value])]
    return any(_is_address(name, each) for name, each in inner)
