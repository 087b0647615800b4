"""Keeps a server's secrets out of whatever it says."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote, quote_plus

from gateway.policy.schema.definitions import HOLDS_SECRET, SCHEMA_FIELDS
from gateway.policy.values import REDACTED, Json, JsonObject

# Searching this many characters takes about as long as `aside` lets a thread keep the GIL.
_STRETCH = 16_384


def redact(value: Json, secrets: Collection[str]) -> Json:
    """The value with each secret replaced, in every string and key, also where it is JSON-escaped or URL-encoded."""
    if not any(secrets):
        return value
    return _replace(value, _pattern(tuple(secrets)))


def redact_definition(definition: JsonObject, secrets: Collection[str]) -> JsonObject:
    """A rewritten name or schema would not be the server's any more, so one that held a secret withholds its tool."""
    redacted = {field: redact(value, secrets) for field, value in definition.items()}
    rewritten = any(redacted.get(field) != definition.get(field) for field in ("name", *SCHEMA_FIELDS))
    return redacted | {HOLDS_SECRET: True} if rewritten else redacted


def spellings(secret: str) -> set[str]:
    """The forms in which a server is likely to repeat a secret."""
    escaped = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    raw = secret.encode(errors="surrogatepass")
    # The last is JavaScript's encodeURIComponent.
    encoded = {quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="!*'()")}
    return {
        secret,
        *escaped,
        *(form.replace("/", r"\/") for form in escaped),
        *encoded,
        *(re.sub("%..", lambda escape: escape[0].lower(), form) for form in encoded),
    }


@lru_cache(maxsize=256)
def _pattern(secrets: tuple[str, ...]) -> re.Pattern[str]:
    forms = {form for secret in secrets if secret for form in spellings(secret)}
    # Longest first, so that a secret that starts with another leaves no tail. The marker matches itself, so that
    # redacting twice changes nothing.
    return re.compile("|".join(map(re.escape, sorted(forms | {REDACTED}, key=len, reverse=True))))


def _replace(value: Json, pattern: re.Pattern[str]) -> Json:
    """What holds no secret is not copied, as a large result would take twice the memory."""
    replaced: Json
    if isinstance(value, str):
        return pattern.sub(REDACTED, value) if len(value) <= _STRETCH else _replace_in_stretches(value, pattern)
    if isinstance(value, dict):
        replaced = {pattern.sub(REDACTED, key): _replace(item, pattern) for key, item in value.items()}
    elif isinstance(value, list):
        replaced = [_replace(item, pattern) for item in value]
    else:
        return value
    return value if replaced == value else replaced


def _replace_in_stretches(text: str, pattern: re.Pattern[str]) -> str:
    """One search through a long text would keep the GIL until its end."""
    kept, after = [], 0
    for start in range(0, len(text), _STRETCH):
        end = start + _STRETCH
        # A secret that begins in this stretch may end past it. None is longer than the pattern.
        for found in pattern.finditer(text, max(start, after), end + len(pattern.pattern)):
            if found.start() >= end:
                break
            kept.append(text[after : found.start()])
            after = found.end()
    return REDACTED.join([*kept, text[after:]])
