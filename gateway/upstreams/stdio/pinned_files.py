"""Checks a server's pinned files by their content. A size or a date could be made to look unchanged."""

import asyncio
import hashlib
from collections.abc import Mapping
from pathlib import Path

from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import FileDrift
from gateway.upstreams.target import Target

# Hashing this much takes about as long as handing the work to a thread.
INLINE_BYTES = 128 * 1024


def drift(pinned_files: Mapping[str, str], cwd: str = "") -> str | None:
    """What is wrong with the first file that is not as pinned, worded to follow a server's name, or None."""
    for name, pinned in pinned_files.items():
        if fault := _fault(Path(cwd, name), pinned):
            return f"has a pinned file, {name}, that {fault}. Restore it, or pin it again with `govsite policy apply`"
    return None


async def check_pinned_files(target: Target, until: float | None = None) -> None:
    """Raises `FileDrift`, or TimeoutError at `until`, on the event loop's clock."""
    if not (files := target.pinned_files):
        return
    small = sum(_size(Path(target.cwd, name)) for name in files) <= INLINE_BYTES
    async with asyncio.timeout_at(until):
        fault = drift(files, target.cwd) if small else await asyncio.to_thread(drift, files, target.cwd)
    if fault:
        raise FileDrift(about(target, fault))


def _fault(path: Path, pinned: str) -> str | None:
    try:
        # Reading a pipe or a device might never end.
        if not path.is_file():
            return "is missing or is not a regular file"
        with path.open("rb") as file:
            return None if hashlib.file_digest(file, "sha256").hexdigest() == pinned else "has changed"
    except OSError as error:
        return f"cannot be read ({error.strerror})"


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
