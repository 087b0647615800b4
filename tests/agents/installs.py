"""The pinned agents, each installed into a cache folder of its own. No package's install script runs."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from tests.rig.programs import CHECKOUT, output_of

PINS = Path(__file__).parent / "pins"
CACHE = CHECKOUT / ".agents_cache"


def installed(name):
    """The folder that holds what `pins/NAME` lists: a virtual environment, or the parent of `node_modules`."""
    pins, folder = PINS / name, CACHE / name
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(pins.iterdir()))).hexdigest()
    finished = folder / f"installed-{digest}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            install = _from_npm if (pins / "package.json").exists() else _from_pypi
            install(pins, folder)
            finished.touch()
    return folder


def installed_file(name, pattern):
    """The one file under `node_modules` that matches. A binary's package is named for the platform."""
    [path] = (installed(name) / "node_modules").glob(pattern)
    return path


def _from_npm(pins, folder):
    shutil.copytree(pins, folder)
    output_of("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", cwd=folder)


def _from_pypi(pins, folder):
    # `uv run` gives its own path as UV.
    uv = os.environ.get("UV") or shutil.which("uv") or CHECKOUT / ".uv/bin/uv"
    output_of(uv, "venv", "--python", sys.executable, folder)
    options = ["--python", folder, "--only-binary", ":all:", "--no-compile-bytecode"]
    output_of(uv, "pip", "sync", *options, pins / "requirements.txt")
