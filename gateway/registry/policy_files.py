"""A policy file and its lock file, read from disk. Nothing here needs the database, a server or a secret."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from gateway.policy.check.whole_policy import check
from gateway.policy.file.lock import Lock, needing_pins, parse_lock
from gateway.policy.file.parsing import PolicyFile, parse_policy, sections_of
from gateway.policy.problems import Problem
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused

# Definitions are far longer than the lines that register them.
_LOCK_FACTOR = 16


@dataclass(frozen=True, slots=True)
class Draft:
    """A policy that is not in force."""

    file: PolicyFile
    lock: Lock | None

    @property
    def snapshot(self) -> Snapshot:
        """With the lock file's pins, and no secrets, keys or people."""
        registry = self.file.registry
        return Snapshot(**sections_of(registry), pins=self.lock.pins(registry) if self.lock else {})

    def problems(self, stored: Snapshot | None = None, *, locked: Collection[str] = ()) -> list[Problem]:
        """Errors and warnings, by line. Only the `locked` servers, by default all, need be whole in the lock file."""
        snapshot = self.snapshot
        problems = check(snapshot, settings.GOVSITE_FORBIDDEN_SCOPES, stored=stored)
        if self.lock:
            message = "The lock file has no definition of this tool. Run `govsite policy lock` again."
            problems += [
                Problem(("tools", name), message, warning=bool(locked and snapshot.tools[name].server not in locked))
                for name in needing_pins(snapshot)
                if name not in snapshot.pins
            ]
        return self.file.locate(problems)


def load_draft(path: Path) -> Draft:
    """Raises `Refused` if a file cannot be read, and `PolicyError` if it is malformed."""
    file, text = read_policy(path), read_lock_text(path)
    return Draft(file, None if text is None else parse_lock(text, str(lock_path(path))))


def read_lock_text(path: Path) -> str | None:
    """Just as it is, with any byte order mark."""
    beside = lock_path(path)
    if not beside.exists() and not beside.is_symlink():
        return None
    return read_text(beside, _LOCK_FACTOR * settings.GOVSITE_MAX_POLICY_BYTES, encoding="utf-8")


def read_policy(path: Path) -> PolicyFile:
    limit = settings.GOVSITE_MAX_POLICY_BYTES
    return parse_policy(read_text(path, limit), str(path), max_bytes=limit)


def lock_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.lock.json")


def read_text(path: Path, limit: int, *, encoding: str = "utf-8-sig") -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise Refused(f"{path} is over {limit:,} bytes. Shorten it, or raise GOVSITE_MAX_POLICY_BYTES.")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"{path}, line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None
