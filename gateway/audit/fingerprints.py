"""Every process of an installation needs the same two keys. The log records their fingerprints, to tell."""

import hmac

from django.conf import settings

from gateway.audit.log import Kind, Log, locked_log
from gateway.models import AuditEntry


class KeysDiffer(Exception):
    """The message names the key, and says what to do."""


def fingerprints() -> dict[str, str]:
    keys = {"encryption_key": settings.GOVSITE_ENCRYPTION_KEY, "secret_key": settings.SECRET_KEY}
    return {name: hmac.digest(key.encode(), b"govsite fingerprint", "sha256")[:8].hex() for name, key in keys.items()}


def check_keys() -> bool:
    """Raises if this process has other keys than the log records. Returns whether it records any."""
    entry = AuditEntry.objects.filter(kind=Kind.KEYS).order_by("seq").last()
    if entry is None:
        return False
    try:
        recorded = entry.fields
    except ValueError:
        raise KeysDiffer(f"Entry {entry.seq}, which names the keys, is damaged. Run `govsite audit verify`.") from None
    if differing := [name for name, own in fingerprints().items() if recorded.get(name) != own]:
        faults = " ".join(
            f"The {name.replace('_', ' ')} is not the one that this database is used with: "
            f"set GOVSITE_{name.upper()} to that one, or copy it to secrets/{name.replace('_', '-')} in GOVSITE_HOME."
            for name in differing
        )
        raise KeysDiffer(f"{faults} To change a key on purpose, stop every gateway and run `govsite adoptkeys`.")
    return True


def join(actor: str) -> None:
    """The first process to serve sets the keys. Under the lock, two that start together cannot both be first."""
    if not check_keys():
        with locked_log() as log:
            if not check_keys():
                record_keys(log, actor)


def record_keys(log: Log, actor: str) -> None:
    log.append(Kind.KEYS, payload=None, sealed=False, actor=actor, **fingerprints())
