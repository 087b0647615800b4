"""The end of what a child wrote to stderr."""

import re
from collections.abc import Collection

from gateway.upstreams.secrets.redaction import redact, spellings

KEPT_BYTES = 2000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class StderrTail:
    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        forms = (form for secret in secrets for form in spellings(secret))
        self._margin = max((len(form.encode(errors="replace")) for form in forms), default=0)
        self._kept = b""
        self._cut = False

    def add(self, data: bytes) -> None:
        joined = self._kept + data
        self._kept = joined[-(KEPT_BYTES + self._margin) :]
        self._cut |= len(self._kept) < len(joined)

    def text(self) -> str:
        """Redacted, and safe to print on a terminal."""
        text = redact(self._kept.decode(errors="replace"), self._secrets)
        if self._cut:
            # The cut may have left the end of a secret, which redaction cannot recognise.
            text = text[self._margin :]
        return str(redact(_TERMINAL_CODES.sub("", text), self._secrets)).strip()
