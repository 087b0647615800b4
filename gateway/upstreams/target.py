"""How to reach one server."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gateway.policy.written.specs import DEFAULT_MAX_TIMEOUT
from gateway.upstreams.http.bearer import Bearer


@dataclass(slots=True)
class Habits:
    """What earlier starts have shown."""

    chokes_on_probe: bool = False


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
    cwd: str = ""
    start_timeout: float | None = None
    # Otherwise a call gives up after `timeout`, and the start goes on without it.
    calls_await_start: bool = False
    max_timeout: float = DEFAULT_MAX_TIMEOUT
    separate: str = ""
    max_instances: int = 32
    idle_seconds: float = 1800
    # For a server with `credentials: person`. It is for listing tools, and takes no call.
    lists_only: bool = False
    # For one person's: the id of their grant, and the page on which they connect the server.
    grant: str = ""
    connect_at: str = ""
    habits: Habits = field(default_factory=Habits, compare=False, repr=False)

    @property
    def time_to_start(self) -> float:
        return self.start_timeout or self.timeout

    @property
    def start_limit(self) -> str:
        """`time_to_start`, in words."""
        return f"its {'start_timeout' if self.start_timeout else 'timeout'} of {self.time_to_start:g} s"

    @property
    def hidden(self) -> tuple[str, ...]:
        """What to redact as of now: the secrets in its settings, and its recent tokens."""
        return self.secrets + self.bearer.secrets if self.bearer else self.secrets
