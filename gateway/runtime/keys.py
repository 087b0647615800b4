"""Making and revoking keys."""

import hashlib
import secrets
from datetime import datetime

from gateway.models import Agent, Key
from gateway.models.columns import new_id
from gateway.runtime.changes import governed_change
from gateway.runtime.policies import policy_at
from gateway.runtime.refusals import NotFound, Refused

# The prefixes let secret scanners find a key, and tell the gateway where to look it up.
AGENT_KEY_PREFIX = "gsk_"
RUN_KEY_PREFIX = "gsr_"


def new_secret(prefix: str) -> str:
    return prefix + secrets.token_hex(32)


def key_digest(secret: str) -> str:
    """A key has 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    agent_name: str, *, actor: str, label: str = "", launcher: bool = False, expires_at: datetime | None = None
) -> tuple[Key, str]:
    """The key's row, and its secret, which cannot be had again."""
    if len(label) > 100:
        raise Refused("A key's label can have at most 100 characters.")
    secret = new_secret(AGENT_KEY_PREFIX)
    with governed_change(actor, f"Create a key for {agent_name}"):
        agent = Agent.objects.filter(name=agent_name).first()
        if agent is None:
            known = ", ".join(Agent.objects.values_list("name", flat=True)[:20]) or "none yet"
            raise NotFound(f"There is no agent named {agent_name}. Agents: {known}.")
        key = Key.objects.create(
            id=new_id("key"),
            agent=agent,
            label=label,
            launcher=launcher,
            digest=key_digest(secret),
            expires_at=expires_at,
        )
    return key, secret


def revoke_key(key_id: str, *, actor: str) -> None:
    with governed_change(actor, f"Revoke key {key_id}") as change:
        if not Key.objects.filter(id=key_id).exists() and key_id not in policy_at(change.log.head).snapshot.keys:
            raise NotFound(f"There is no key with the id {key_id}. `govsite keys list` shows the ids.")
        Key.objects.filter(id=key_id, revoked_at=None).update(revoked_at=change.log.now)
        # The row may have been marked or deleted from outside, which by itself revokes nothing.
        change.adopted.add(("keys", key_id))
