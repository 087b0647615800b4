"""Programs that pip cannot install. A test that needs a missing one is skipped, and says which."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

CHECKOUT = Path(__file__).resolve().parents[2]
NODE_PROJECT = CHECKOUT / "tests" / "node"
OLDEST_NODE = 20


def program(*names):
    """The path of the first of these that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on PATH")


def output_of(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def node():
    """The path of Node.js, once the packages in tests/node are installed."""
    path, npm = program("node"), program("npm")
    if int(output_of(path, "--version").removeprefix("v").split(".")[0]) < OLDEST_NODE:
        pytest.skip(f"needs Node.js {OLDEST_NODE} or later")
    # npm writes this file last.
    installed = NODE_PROJECT / "node_modules" / ".package-lock.json"
    with FileLock(NODE_PROJECT / ".install.lock"):
        if not installed.exists() or installed.stat().st_mtime < (NODE_PROJECT / "package-lock.json").stat().st_mtime:
            output_of(npm, "ci", cwd=NODE_PROJECT)
    return path
