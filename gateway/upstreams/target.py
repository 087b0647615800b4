"""How to reach one server."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gateway.upstreams.http.bearer import Bearer


@dataclass(frozen=True, slots=True)
class Target:
    """A command or a URL, with every value decrypted and expanded. Any of them may hold a secret, so none is shown."""

    name: str
    command: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    pinned_files: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    timeout: float = 60
    secrets: tuple[str, ...] = field(default=(), repr=False)
    max_result_bytes: int = 16 * 1024 * 1024
    bearer: Bearer | None = field(default=None, hash=False)

    @property
    def hidden(self) -> tuple[str, ...]:
        """What to redact as of now: the secrets in its settings, and its recent tokens."""
        return self.secrets + self.bearer.secrets if self.bearer else self.secrets
