"""Who a key stands for."""

from dataclasses import dataclass
from datetime import datetime

from gateway.policy.compiled import Policy


@dataclass(frozen=True, slots=True, kw_only=True)
class Principal:
    agent: str
    # The key's id, and the digest of its secret.
    key: str
    digest: str


def principal_of(policy: Policy, digest: str, now: datetime) -> Principal | None:
    """None for a key that is unknown, revoked or expired."""
    if (key_id := policy.keys.get(digest)) is None:
        return None
    key = policy.snapshot.keys[key_id]
    if key.launcher or (key.expires_at is not None and key.expires_at <= now):
        return None
    return Principal(agent=key.agent, key=key_id, digest=digest)
