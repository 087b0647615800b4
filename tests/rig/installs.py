"""Other people's programs, at pinned versions, each installed into a cache folder. No package's install script runs."""

import hashlib
import os
import shutil
import sys

from filelock import FileLock

from tests.rig.programs import CHECKOUT, output_of, program

CACHE = CHECKOUT / ".installs_cache"


def installed(pins):
    """The folder that holds what the folder `pins` lists: a virtual environment, or the parent of `node_modules`."""
    folder = CACHE / pins.name
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(pins.iterdir()))).hexdigest()
    finished = folder / f"installed-{digest}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{pins.name}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            install = _from_npm if (pins / "package.json").exists() else _from_pypi
            install(pins, folder)
            finished.touch()
    return folder


def _from_npm(pins, folder):
    shutil.copytree(pins, folder)
    output_of(program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", cwd=folder)


def _from_pypi(pins, folder):
    # `uv run` gives its own path as UV.
    uv = os.environ.get("UV") or program("uv", CHECKOUT / ".uv/bin/uv")
    output_of(uv, "venv", "--python", sys.executable, folder)
    options = ["--python", folder, "--only-binary", ":all:", "--no-compile-bytecode"]
    output_of(uv, "pip", "sync", *options, pins / "requirements.txt")
