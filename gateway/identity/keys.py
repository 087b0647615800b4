"""Making, rotating and revoking keys."""

import hashlib
import secrets
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Case, Max, When

from gateway.models import Agent, Consent, Key, Run
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy
from gateway.policy.values import flaw
from gateway.policy.written.specs import KeySpec
from gateway.refusals import NotFound, Refused
from gateway.registry.changes import key_change
from gateway.registry.in_force import policy_at, version_at
from gateway.registry.rows import read_keys

# The prefixes let secret scanners find a key, and tell the gateway where to look it up.
AGENT_KEY_PREFIX = "gsk_"
RUN_KEY_PREFIX = "gsr_"
# By default a request waits this long, and it runs only while the key that made it works.
OVERLAP = "24h"


def new_secret(prefix: str) -> str:
    return prefix + secrets.token_hex(32)


def key_digest(secret: str) -> str:
    """A key has 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    agent_name: str,
    *,
    actor: str,
    person: User | None = None,
    label: str = "",
    launcher: bool = False,
    expires_at: datetime | None = None,
) -> tuple[Key, str]:
    """The key's row, and its secret, which cannot be had again."""
    if len(label) > 100:
        raise Refused("A key's label can have at most 100 characters.")
    if "\0" in label or flaw(label, depth=0):
        raise Refused("The label holds a character that cannot be stored.")
    secret = new_secret(AGENT_KEY_PREFIX)
    whose = f" in the name of {person.username}" if person else ""
    with key_change(actor, f"Create a key for {agent_name}{whose}") as change:
        agent = Agent.objects.filter(name=agent_name).first()
        if agent is None:
            known = ", ".join(Agent.objects.values_list("name", flat=True)[:20]) or "none yet"
            raise NotFound(f"There is no agent named {agent_name}. Agents: {known}.")
        if person and not _may_use(policy_at(change.log.head), person, agent):
            raise Refused(
                f"{person.username} is switched off, or in none of the groups that may use {agent_name}. "
                "Name one of their groups in the agent's used_by."
            )
        key = Key.objects.create(
            id=new_id("key"),
            agent=agent,
            label=label,
            launcher=launcher,
            digest=key_digest(secret),
            expires_at=expires_at,
        )
        if person:
            Consent.objects.create(key=key, user=person)
        change.adopted.add(("keys", key.id))
    return key, secret


def _may_use(policy: Policy, person: User, agent: Agent) -> bool:
    """The row stands in for an agent that this very change makes. Each use of the key goes by the policy alone."""
    groups = policy.snapshot.agents.get(agent.name, agent).used_by
    return person.is_active and any(person.username in policy.members(group) for group in groups)


def rotate_key(key_id: str, *, actor: str, overlap: timedelta, lifetime: timedelta | None = None) -> tuple[Key, str]:
    """A key like this one, which itself expires after `overlap`. It lasts as long as the old one was made to."""
    with key_change(actor, f"Rotate key {key_id}") as change:
        now, keys = change.log.now, version_at(change.log.head).keys
        held, old = keys.get(key_id), Key.objects.filter(id=key_id, revoked_at=None).first()
        if held is None or old is None:
            raise NotFound(
                f"There is no key with the id {key_id}, or it is revoked. `govsite keys list` shows the ids."
            )
        if obstacle := obstacle_to_rotation(keys, key_id):
            raise Refused(obstacle)
        if lifetime is None and held.expires_at:
            lifetime = held.expires_at - old.created_at
        expires_at = None if lifetime is None else now + lifetime
        person = old.consent.user if held.person else None
        new, secret = create_key(
            held.agent, actor=actor, person=person, label=old.label, launcher=held.launcher, expires_at=expires_at
        )
        new.replaces = key_id
        new.save(update_fields=["replaces"])
        old.expires_at = min(now + overlap, held.expires_at or now + overlap)
        old.save(update_fields=["expires_at"])
        change.adopted.add(("keys", key_id))
    return new, secret


def obstacle_to_rotation(keys: Mapping[str, KeySpec], key_id: str) -> str:
    held = keys[key_id]
    if held.client:
        return f"{key_id} is a consent of {held.person}. Its client renews its own tokens."
    if successor := next((name for name, key in keys.items() if key.replaces == key_id), None):
        return f"{key_id} has been replaced by {successor}. Rotate that one."
    return "" if row_agrees(key_id, held) else f"{key_id} was edited from outside. Revoke it, and create another."


def row_agrees(key_id: str, held: KeySpec) -> bool:
    """Setting a key's expiry adopts its row, so nothing else in the row may have been edited from outside."""
    row = read_keys([key_id]).get(key_id, {})
    return all(row.get(name) == value for name, value in held.model_dump(exclude={"expires_at"}).items())


def last_uses(key_ids: Collection[str] | None = None) -> dict[str, datetime]:
    """When each key last made a call or started a run. Runs record that already, so a call pays nothing for it."""
    runs = Run.objects.exclude(key="") if key_ids is None else Run.objects.filter(key__in=key_ids)
    latest = Max(Case(When(standing=True, then="last_call_at"), default="started_at"))
    return dict(runs.order_by().values_list("key").annotate(at=latest))


def revoke_key(key_id: str, *, actor: str) -> None:
    with key_change(actor, f"Revoke key {key_id}") as change:
        if not Key.objects.filter(id=key_id).exists() and key_id not in version_at(change.log.head).keys:
            raise NotFound(f"There is no key with the id {key_id}. `govsite keys list` shows the ids.")
        Key.objects.filter(id=key_id, revoked_at=None).update(revoked_at=change.log.now)
        # The row may have been marked or deleted from outside, which by itself revokes nothing.
        change.adopted.add(("keys", key_id))
