"""The key that signs checkpoints, and the last one that this machine signed. Both are kept outside the database."""

import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from gateway.audit.checkpoints.notes import SigningKey, TreeHead, Unreadable, VerifierKey, claim_of


class CannotSign(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True, slots=True)
class Keyring:
    """Of a retired key, only the public half is kept."""

    signer: SigningKey
    retired: tuple[VerifierKey, ...] = ()

    @property
    def verifiers(self) -> tuple[VerifierKey, ...]:
        return (self.signer.verifier, *self.retired)


def key_file() -> Path:
    return Path(settings.GOVSITE_CHECKPOINT_KEY_FILE or settings.GOVSITE_HOME / "secrets" / "checkpoint-key")


def load() -> Keyring | None:
    try:
        signer, *retired = key_file().read_text(encoding="utf-8-sig").split() or [""]
        return Keyring(SigningKey.parse(signer), tuple(map(VerifierKey.parse, retired)))
    except FileNotFoundError:
        return None
    except (Unreadable, UnicodeError):
        raise CannotSign(f"{key_file()} is damaged. Restore it from a copy.") from None


def renew(old: Keyring | None, *, keep_origin: bool) -> Keyring:
    """Call it with the log locked, so that two processes cannot each make a key."""
    name = old.signer.verifier.name if old and keep_origin else f"govsite/{secrets.token_hex(8)}"
    new = Keyring(SigningKey(name, os.urandom(32)), old.verifiers if old else ())
    write_whole(key_file(), "".join(f"{line}\n" for line in (new.signer.secret(), *new.retired)))
    return new


def last_signed() -> list[TreeHead]:
    """Deleting the database's checkpoints does not make this machine forget what it has signed."""
    try:
        head = claim_of(_last_file().read_text(encoding="utf-8-sig", errors="replace"))
    except FileNotFoundError:
        return []
    except Unreadable as error:
        raise CannotSign(f"{_last_file()} {error}. Put a copy of the newest checkpoint in its place.") from None
    # Another machine may have started a new origin since.
    keys = load()
    return [] if keys and keys.signer.verifier.name != head.origin else [head]


def remember(note: str) -> None:
    write_whole(_last_file(), note)


def write_whole(path: Path, text: str, *, mode: int = 0o600) -> None:
    """A reader finds the old content or the new, also after a crash."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()


def _last_file() -> Path:
    return Path(settings.GOVSITE_HOME, "last-checkpoint")
