"""The folder in which a client would have started a server, and the paths that start from it."""

import os
from pathlib import Path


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
