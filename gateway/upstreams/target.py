"""How to reach one server."""

from collections.abc import Mapping
from dataclasses import dataclass, field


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
