"""Whether a tool's arguments can say where its request goes, judged by its schema's look."""

import re

from gateway.policy.schema.subschemas import target_of
from gateway.policy.values import Json, JsonObject, strings

_NAME = re.compile(
    r"(ur[li]s?|href|host(name)?s?|domains?|endpoints?|address(es)?|e?mails?|recipients?|webhooks?)\d*(_|$)"
    r"|(^|_)(addr|b?cc|callback|channel|dest|destination|dsn|feed|fqdn|ip|ipv[46]|link|origin|peer|phone|proxy"
    r"|receiver|registry|remote|server|site|src|web_?page|website)s?\d*(_|$)"
    r"|^(send_|reply_|forward_)?to(_list|_number|_users?)?$|^connection"
)
_FORMAT = re.compile(r"ur[il]|iri|hostname|email|ipv[46]")
_WORDING = re.compile(
    r"\b(ur[li]|host|hostname|domain|(ip|web|e-?mail|server) address(es)?|recipient|phone number|link to"
    r"|web ?(site|page) to)s?\b",
    re.IGNORECASE,
)
_VALUES = ("pattern", "default", "examples", "example")
_BRANCHES = ("allOf", "anyOf", "oneOf")


def takes_address(schema: Json) -> bool:
    """At any depth. What the schema leaves open may hold one, so counts."""
    if not isinstance(schema, dict) or _is_open(schema):
        return True
    waiting, seen = _inside(schema, schema), {id(schema)}
    while waiting:
        name, node = waiting.pop()
        if node is True or (isinstance(node, dict) and _is_address(name, node)):
            return True
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            waiting += _inside(node, schema)
    return False


def _is_address(name: str, node: JsonObject) -> bool:
    if node.get("type") == "boolean" or node.get("format") in ("date", "date-time"):
        return False
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()
    free_form = "object" in strings(node.get("type")) and not node.keys() & {"properties", "$ref", *_BRANCHES}
    return bool(
        _NAME.search(words)
        or _FORMAT.search(str(node.get("format", "")))
        or _WORDING.search(f"{node.get('title', '')} {node.get('description', '')}")
        or any(re.search(r"https?\b|://", text) for key in _VALUES for text in strings(node.get(key)))
        or (free_form and node.get("additionalProperties") is not False)
        or _is_open(node)
    )


def _is_open(node: JsonObject) -> bool:
    return any(node.get(key) for key in ("additionalProperties", "patternProperties", "unevaluatedProperties"))


def _inside(node: JsonObject, root: JsonObject) -> list[tuple[str, Json]]:
    """Its subschemas, each with its name if it has one."""
    inner: list[tuple[str, Json]] = []
    for key, value in node.items():
        if key in ("properties", "dependentSchemas", "dependencies") and isinstance(value, dict):
            inner += value.items()
        elif key in (*_BRANCHES, "then", "else", "items", "prefixItems", "additionalItems", "contains"):
            inner += [("", each) for each in (value if isinstance(value, list) else [value])]
        elif key in ("$ref", "$dynamicRef"):
            inner.append(("", target_of(str(value), root) or True))
    return inner
