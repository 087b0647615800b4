"""The agents that `pins/` lists, as installed."""

from pathlib import Path

from tests.rig.installs import installed

PINS = Path(__file__).parent / "pins"


def installed_file(name, pattern):
    """The one file under `node_modules` that matches. A binary's package is named for the platform."""
    [path] = (installed(PINS / name) / "node_modules").glob(pattern)
    return path
