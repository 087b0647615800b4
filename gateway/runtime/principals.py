"""Who a key stands for."""

from dataclasses import dataclass
from datetime import datetime

from gateway.models import Run
from gateway.policy.compiled import Policy
from gateway.policy.specs import KeySpec


@dataclass(frozen=True, slots=True, kw_only=True)
class Principal:
    agent: str
    # The key's id, and the digest of its secret. A run's key has no id.
    key: str = ""
    digest: str
    # For a run's key: the run, and the tools that it is narrowed to.
    run: str = ""
    tools: frozenset[str] | None = None


def key_in_force(policy: Policy, key_id: str, now: datetime) -> KeySpec | None:
    """None for a key that is unknown, revoked or expired."""
    key = policy.snapshot.keys.get(key_id)
    return key if key and (key.expires_at is None or key.expires_at > now) else None


def principal_of(policy: Policy, digest: str, now: datetime) -> Principal | None:
    key_id = policy.keys.get(digest, "")
    key = key_in_force(policy, key_id, now)
    return Principal(agent=key.agent, key=key_id, digest=digest) if key and not key.launcher else None


def run_principal(policy: Policy, run: Run | None, now: datetime) -> Principal | None:
    """A run's key ends with the run, and with the launcher key that started it."""
    if run is None or run.ended_at or run.key_expires_at is None or run.key_expires_at <= now:
        return None
    if run.key and not key_in_force(policy, run.key, now):
        return None
    tools = None if run.tools is None else frozenset(run.tools)
    return Principal(agent=run.agent, digest=run.key_digest, run=run.id, tools=tools)
