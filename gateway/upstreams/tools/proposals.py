"""What discovery suggests for a new tool. A person confirms it, since a server's annotations are only hints."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import count
from typing import Literal

from gateway.policy.values import JsonObject, digest
from gateway.upstreams.tools.addresses import takes_address

# Clients allow 64 characters, and many put a prefix of their own in front.
MAX_NAME_LENGTH = 48
RESERVED_PREFIX = "govsite_"
UNTRUSTED = "untrusted"


def propose_name(server: str, remote_name: str, taken: Collection[str]) -> str:
    """The plainest free name that every client accepts."""
    return next(
        name
        for name in _candidates(server, remote_name)
        if 0 < len(name) <= MAX_NAME_LENGTH and name not in taken and not name.startswith(RESERVED_PREFIX)
    )


def propose_mode(definition: JsonObject) -> Literal["read", "write"]:
    """A read only if the server says so. One that says it reaches the open world can carry data out, so is a write."""
    hints = definition.get("annotations")
    if isinstance(hints, dict) and hints.get("readOnlyHint") is True and hints.get("openWorldHint") is not True:
        return "read"
    return "write"


def is_outside_read(definition: JsonObject) -> bool:
    """Such as a search. It brings in strangers' text, but an agent cannot choose whom it tells."""
    hints = definition.get("annotations")
    outside = isinstance(hints, dict) and hints.get("readOnlyHint") is True and hints.get("openWorldHint") is True
    return outside and not takes_address(definition.get("inputSchema"))


def is_for_app(served: JsonObject) -> bool:
    """Whether its `_meta` keeps it from the model, in the words of MCP Apps or of OpenAI's Apps SDK."""
    meta = served.get("_meta")
    if not isinstance(meta, dict):
        return False
    ui = meta.get("ui")
    audiences = (ui.get("visibility") if isinstance(ui, dict) else None, meta.get("ui/visibility"))
    hidden = any(isinstance(audience, list | str) and "model" not in audience for audience in audiences)
    return hidden or meta.get("openai/visibility") == "private"


def propose_scope(server: str, mode: str, forbidden: Collection[str] = ()) -> str:
    """A server's name may have capitals and accents, which a scope may not."""
    plain = unicodedata.normalize("NFKD", server).encode("ascii", "ignore").decode().lower()
    scope = f"{mode}:{re.sub(r'[^a-z0-9_.-]', '', plain) or digest(server)[:8]}"
    return f"{scope}.tools" if scope in forbidden else scope


def registrable(remote_name: str) -> bool:
    """Whether the registry can hold a server's name for a tool."""
    return bool(re.fullmatch(r"[^\x00\ud800-\udfff]{1,255}", remote_name))


def _candidates(server: str, remote_name: str) -> Iterator[str]:
    name = _clean(remote_name)
    yield name
    yield f"{_clean(server)}_{name}"
    stem = f"tool_{name}" if f"{name}_".startswith(RESERVED_PREFIX) else name
    for attempt in count():
        suffix = f"_{digest([server, remote_name, attempt])[:8]}"
        yield stem[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _clean(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)
