"""The settings that make a coding client run `govsite hook`, and run no tool unless that has allowed it."""

from collections.abc import Callable

from gateway.setup.hook_settings import claude_code, codex, cursor, gemini, opencode
from gateway.setup.hook_settings.form import Hook, Settings

_WRITERS: dict[str, Callable[[Hook], Settings]] = {
    "claude-code": claude_code.settings,
    "codex": codex.settings,
    "gemini": gemini.settings,
    "opencode": opencode.settings,
    "cursor": cursor.settings,
}
CLIENTS = tuple(_WRITERS)


def settings_for(
    client: str, *, url: str, hold: float, managed: bool = False, skip_prompts: bool = False, program: str = ""
) -> Settings:
    """`hold` is the agent's, in seconds. `program` is the `govsite` where the client runs, if it is not this one."""
    return _WRITERS[client](Hook(client, url, hold, managed, skip_prompts, program))
