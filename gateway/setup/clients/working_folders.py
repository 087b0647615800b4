"""The folder in which a client would have started a server, and the paths that start from it."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from gateway.refusals import Refused
from gateway.registry.servers.data_folder import folder_fault
from gateway.setup.clients.known import Source

_RUNNERS = {"bun", "cargo", "dotnet", "go", "npm", "pdm", "pipenv", "pnpm", "poetry", "uv", "yarn"}
# It serves a client's roots in place of the folders in its arguments, and `cwd` is a server's root.
_PREFERS_ROOTS = re.compile(r"server-filesystem|filesystem[/\\]dist[/\\]index\.js")
# In a shell's line, its arguments are part of the same word.
_WITH_ARGUMENTS = re.compile(rf"({_PREFERS_ROOTS.pattern})\S*\s+\S")


def placed(words: Sequence[str], written: str, source: Source, notes: list[str]) -> tuple[list[str], str]:
    """The command, and its `cwd` or nothing. `written` is the entry's own."""
    folder = Path(os.path.normpath(source.folder / written))
    command = [anchored(word, folder) for word in words]
    after = next((index for index, word in enumerate(command, 1) if _PREFERS_ROOTS.search(word)), len(command))
    served = [word if word.startswith(("~", "-", "$")) else os.path.normpath(folder / word) for word in command[after:]]
    if served not in ([], [str(folder)]) or any(map(_WITH_ARGUMENTS.search, command)):
        if written or source.project:
            notes.append("it gets no cwd, as it would serve that folder in place of those in its arguments")
        return [*command[:after], *served], ""
    if not command or not (written or source.project or _depends_on(folder, command)):
        return command, ""
    if fault := folder_fault((), str(folder)):
        if written:
            raise Refused(fault)
        notes.append(f"it gets no cwd, as {folder} holds Govsite's data; if it needs one, move GOVSITE_HOME")
        return command, ""
    return command, str(folder)


def _depends_on(folder: Path, command: Sequence[str]) -> bool:
    """A user's own entry runs wherever the client does, so only its words can tie it to this folder."""
    if len(command) > 1 and Path(command[0]).name in _RUNNERS and command[1] in ("run", "start"):
        return "--directory" not in command
    names = [word for word in command[1:] if word and not word.startswith(("-", os.sep))]
    modules = [word.partition(".")[0] for option, word in pairwise(command) if option == "-m"]
    return any(os.path.lexists(folder / name) for name in (*names, *modules, *(f"{name}.py" for name in modules)))


def anchored(word: str, folder: Path) -> str:
    """A relative path in full, since the gateway may be started in any folder. A bare word may be a subcommand."""
    option, equals, path = word.partition("=") if word.startswith("-") else ("", "", word)
    if path in (".", "..") or path.startswith(("./", "../")) or _is_file(path, folder):
        return f"{option}{equals}{os.path.normpath(folder / path)}"
    return word


def _is_file(path: str, folder: Path) -> bool:
    # Path.exists raises on an argument that is too long to be a path.
    exists = os.path.exists if "/" in path else os.path.isfile
    return not Path(path).is_absolute() and ("/" in path or "." in path) and exists(folder / path)
