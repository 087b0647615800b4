"""Where a code may be sent."""

import re

LONGEST = 500
RULE = (
    "A redirect URI must be https, http at localhost, 127.0.0.1 or [::1], or cursor://. It must be ASCII, "
    f"have at most {LONGEST} characters, and hold no user name, wildcard or fragment."
)

# Stricter than any URL parser, so that the browser and the consent page cannot disagree about the host.
_URI = re.compile(
    r"(?P<origin>(?P<scheme>[a-z]+)://(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*|\[::1\])(?::(?P<port>[0-9]{1,5}))?)"
    r"(?:[/?](?:[A-Za-z0-9._~!$&'()+,;=:@/?-]|%[0-9A-Fa-f]{2})*)?"
)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# Any other scheme could start whatever program has claimed it.
_APP_SCHEMES = ("cursor",)


def destination_of(uri: str) -> str | None:
    """Its scheme, host and port, or None if it breaks the rule."""
    found = _URI.fullmatch(uri) if len(uri) <= LONGEST else None
    if found is None or int(found["port"] or 0) > 65535:
        return None
    allowed = found["scheme"] in ("https", *_APP_SCHEMES) or (found["scheme"] == "http" and found["host"] in _LOOPBACK)
    return found["origin"].lower() if allowed else None


def is_local(destination: str) -> bool:
    """Whether it is a program on the person's own computer."""
    found = _URI.fullmatch(destination)
    return found is not None and (found["host"] in _LOOPBACK or found["scheme"] in _APP_SCHEMES)
