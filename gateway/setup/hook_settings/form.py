"""What each client's settings are made from, and what they consist of."""

import json
import math
import shlex
import sys
from dataclasses import dataclass, field

from gateway.hook.command import MARGIN_SECONDS
from gateway.policy.values import Json, JsonObject

# Some clients take a time-out of over 2^31 ms as one of 1 ms.
_LONGEST_WAIT = 24 * 3600


@dataclass(frozen=True)
class Settings:
    # By path, the main one first: a JSON file's object, or another file's text.
    files: dict[str, JsonObject | str]
    key_file: str
    notes: list[str] = field(default_factory=list)

    @property
    def texts(self) -> dict[str, str]:
        return {path: it if isinstance(it, str) else json.dumps(it, indent=2) for path, it in self.files.items()}


@dataclass(frozen=True)
class Hook:
    client: str
    url: str
    hold: float
    managed: bool
    skip_prompts: bool
    program: str

    @property
    def key_file(self) -> str:
        """Not the settings themselves, since a client may show its model the command of a hook that failed."""
        return f"~/.config/govsite/{self.client}.key"

    @property
    def wait(self) -> int:
        return min(math.ceil(self.hold), _LONGEST_WAIT)

    @property
    def stuck_after(self) -> int:
        """The seconds by which a hook that works has ended itself."""
        return self.wait + MARGIN_SECONDS + 5

    @property
    def timeout(self) -> int:
        return self.stuck_after + 5

    @property
    def env(self) -> dict[str, str]:
        return {"GOVSITE_URL": self.url, "GOVSITE_KEY_FILE": self.key_file}

    @property
    def words(self) -> list[str]:
        # Without -E and -P, a project's variables or its own gateway.py could take the place of Govsite's code.
        program = [self.program] if self.program else [sys.executable, "-E", "-P", "-m", "govsite"]
        return [*program, "hook", self.client, "--wait", str(self.wait)]

    @property
    def command(self) -> str:
        return " ".join([*(f"{name}={shlex.quote(value)}" for name, value in self.env.items()), shlex.join(self.words)])

    @property
    def after_command(self) -> str:
        """On status 2, a client would give its model the hook's error in place of the result of a tool that ran."""
        return f"{self.command} || exit 1"

    def settings(self, files: dict[str, JsonObject | str], *notes: str) -> Settings:
        return Settings(files, self.key_file, [note for note in notes if note])

    def on_macos(self, folder: str) -> str:
        return f"On macOS, the folder is /Library/Application Support/{folder}." if self.managed else ""


def for_every_tool(command: str, timeout: int, **more: Json) -> list[JsonObject]:
    """An event's entry, in the shape that Claude Code, Codex and Gemini CLI share."""
    return [{"hooks": [{"type": "command", "command": command, "timeout": timeout, **more}]}]
