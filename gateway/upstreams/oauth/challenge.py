"""What a server says that a token lacks, in its WWW-Authenticate header (RFC 6750)."""

import re
from dataclasses import dataclass

from gateway.policy.visible import visible
from gateway.upstreams.secrets.redaction import redact

_LONGEST_QUOTE = 1000
# The SDK's search finds `scope=` inside another parameter's name or value too.
_PARAMETER = re.compile(r'(?<![\w-])([\w-]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')


@dataclass(frozen=True, slots=True)
class Lack:
    scope: str
    description: str

    def __str__(self) -> str:
        if self.scope:
            return f'the token needs the scope "{self.scope}"'
        return "the token lacks a scope" + (
            f' ("{self.description}")' if self.description else ", which it does not name"
        )


def insufficient_scope(challenge: str, hidden: tuple[str, ...]) -> Lack | None:
    found = {
        name.lower(): re.sub(r"\\(.)", r"\1", quoted) or bare for name, quoted, bare in _PARAMETER.findall(challenge)
    }
    if found.get("error") != "insufficient_scope":
        return None
    scope, description = (redact(found.get(name, ""), hidden) for name in ("scope", "error_description"))
    return Lack(visible(scope)[:_LONGEST_QUOTE], visible(description)[:_LONGEST_QUOTE])
