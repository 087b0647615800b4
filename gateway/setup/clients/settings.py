"""The files in which a client's user can restrict its servers."""

import os
from pathlib import Path

from gateway.policy.values import Json, JsonObject
from gateway.refusals import Refused
from gateway.setup.clients.files import object_at, read_document
from gateway.setup.clients.known import Client, Source

GEMINI_SWITCHES = "mcp-server-enablement.json"

# Each with " in FILE", or with nothing if it is the config itself.
Settings = list[tuple[str, JsonObject]]


def settings_of(source: Source) -> Settings:
    """The config itself, and the client's other files that can restrict its servers."""
    home, folder = Path.home(), source.folder
    match source.client:
        case Client.CLAUDE_CODE:
            own = folder / ".claude"
            paths = [home / ".claude.json", home / ".claude/settings.json", own / "settings.json"]
            paths.append(own / "settings.local.json")
        case Client.GEMINI:
            paths = [home / ".gemini/settings.json", folder / ".gemini/settings.json"]
            paths.append(home / ".gemini" / GEMINI_SWITCHES)
            paths += [path for at in (home, folder) for path in sorted(at.glob(".gemini/policies/*.toml"))]
        case Client.CODEX:
            paths = [home / ".codex/config.toml", folder / ".codex/config.toml"]
        case Client.CURSOR:
            paths = [home / ".cursor/cli-config.json", folder / ".cursor/cli.json"]
        case Client.OPENCODE:
            paths = [at / f"opencode.{end}" for at in (home / ".config/opencode", folder) for end in ("json", "jsonc")]
        case Client.ZED:
            paths = [home / ".config/zed/settings.json"]
        case _:
            paths = []
    others = [path for path in dict.fromkeys(paths) if path != source.path and os.path.isfile(path)]  # noqa: PTH113
    files = [("", source.document), *((f" in {path}", read_document(path)) for path in others if path.stat().st_size)]
    return [*files, *((where, object_at(document, "projects", str(folder))) for where, document in files)]


def names_in(value: Json, place: str) -> tuple[str, ...]:
    if value is not None and not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise Refused(f'{place} must be a list of names, such as ["a", "b"].')
    return tuple(value or ())
