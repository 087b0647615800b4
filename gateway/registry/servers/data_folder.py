"""Keeps a server from being given the gateway's own data folder, and with it the log and the keys."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

# What sets a path apart in `--dir=X`, `-dX`, `X:/data`, `type=bind,src=X` and a shell's command line.
_AROUND_A_PATH = re.compile(r"^-\w(?=[/~.])|[=,:;\s\"']")


def folder_fault(command: Sequence[str], cwd: str = "") -> str | None:
    """Why the command cannot be run in that folder, with the remedy, or None."""
    home = Path(os.path.realpath(settings.GOVSITE_HOME))
    guarded = {home / "secrets", home, *home.parents, *Path(settings.GOVSITE_HOME).parents}
    named = [("cwd is", cwd)] if cwd else []
    for argument in command[1:]:
        for text in filter(None, (argument, argument.partition("=")[2], *_AROUND_A_PATH.split(argument))):
            # Path.expanduser raises on `~text` that names no user.
            path = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
            named.append(("arguments name", str(Path(cwd, path))))
    for how, path in named:
        if (folder := Path(os.path.realpath(path))) in guarded:
            return (
                f"Its {how} the folder {folder}, so an agent could reach Govsite's keys and log in "
                f"{home}. Give the server a narrower folder, or set GOVSITE_HOME to a folder outside that one."
            )
    return None
