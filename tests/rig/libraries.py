"""Servers with resources and prompts, for a site's policy."""

import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "servers" / "library.py"
OPEN = {"scopes": ["read:store"]}


def library(site, name, settings=OPEN, **more):
    """`site.received(name)` is what it was sent. `settings` governs both its resources and its prompts."""
    command = [sys.executable, "-S", str(SCRIPT), name, str(site.folder / f"{name}.record")]
    return {"command": command, **({"resources": settings, "prompts": settings} if settings else {}), **more}


def read(caller, uri):
    return caller.request("resources/read", {"uri": uri})
