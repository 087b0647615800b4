"""Which parts of a server's settings look like credentials. Redacting `1` or a path would garble its results."""

import base64
import os
import re
from urllib.parse import unquote

# Shorter text turns up in results by chance.
SHORTEST_SECRET = 4

_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credentials?|authorization|cookie|signature|bearer"
    r"|(?<![a-z])(pass|pwd|pw|pat|auth|sig|jwt|session|login))(?![a-z])",
    re.IGNORECASE,
)
# A name with one of these endings says something about a secret, and does not hold one.
_ABOUT_SECRET = re.compile(
    r"[_-](file|path|dir|url|uri|endpoint|host|name|header|type|mode|method|scheme|prefix|field|limit|ttl|timeout"
    r"|enabled|required)$",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"true|false|none|null", re.IGNORECASE)
_PATH = re.compile(r"(~|\.{0,2})[/\\]|[A-Za-z]:\\")
_WORD = re.compile(r"[\w+.~-]{16,}=*", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_IMAGE_DIGEST = re.compile(r"@sha256:[0-9a-f]{64}")
_ISSUED = re.compile(r"(sk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|ntn|hf)[_-]")
_USERINFO = re.compile(r"://([^/?#@\s:]*):([^/?#\s]+)@")
_SCHEME = re.compile(r"\b(?:Bearer|Basic|Token) +([^\s\"',]+)", re.IGNORECASE)
_PAIR = re.compile(r"(?<![\w-])([\w-]+)\"?(?:=|: *)\"?(?=([^\s\"&;,]+))")


def names_secret(name: str) -> bool:
    """Such as `API_KEY_PROD`, `--password` or `Authorization`, but not `MAX_TOKENS` or `TOKEN_FILE`."""
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_SECRET.search(name)


def is_token(word: str) -> bool:
    """It looks generated: a known prefix, a UUID, or a long run of mixed letters and digits."""
    if not _WORD.fullmatch(word):
        return False
    runs = re.findall(r"[A-Za-z0-9]{16,}", word)
    return bool(_ISSUED.match(word) or _UUID.fullmatch(word)) or any(not run.isalpha() for run in runs)


def _exists(path: str) -> bool:
    """Unlike those of `Path`, these functions take any text without raising."""
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def secrets_in(name: str, value: str) -> set[str]:
    """The texts to redact, given one setting: all of its value, parts of it, or nothing."""
    if _PATH.match(value) and (not names_secret(name) or _exists(value)):
        return set()
    found = {value} if names_secret(name) else set()
    found.update(filter(is_token, _WORD.findall(_IMAGE_DIGEST.sub("", value))))
    found.update(_SCHEME.findall(value))
    found.update(text for key, text in _PAIR.findall(value) if names_secret(key) and not _SCHEME.match(f"{text} x"))
    for user, password in _USERINFO.findall(value):
        found |= {password, unquote(password), base64.b64encode(unquote(f"{user}:{password}").encode()).decode()}
    return {text for text in found if len(text) >= SHORTEST_SECRET and not _SWITCH.fullmatch(text)}
