"""The keys that a person makes and revokes for themselves."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User

from gateway.identity.keys import create_key, revoke_key
from gateway.identity.principals import key_state
from gateway.models import Key
from gateway.policy.compiled import Policy
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.changes import key_change
from gateway.registry.in_force import policy_at

# Every process holds each of them in memory.
MOST_KEYS = 50


def keys_of(policy: Policy, user: User) -> list[Key]:
    """Those that are not revoked, whoever made them, newest first. Consents are not among them."""
    named = [key_id for key_id, key in policy.snapshot.keys.items() if key.person == user.username and not key.client]
    return list(Key.objects.filter(id__in=named, consent__user=user).select_related("agent"))


def make_own_key(user: User, agent: str, *, label: str = "", lifetime: timedelta | None = None) -> tuple[Key, str]:
    """It lasts no longer than a consent would."""
    longest = timedelta(days=settings.GOVSITE_CONSENT_DAYS)
    if lifetime is not None and not timedelta(0) < lifetime <= longest:
        raise Refused(f"A key that you make can last for at most {longest.days} days.")
    with key_change(f"web:{user.username}", f"Create a key for {agent} in the name of {user.username}") as change:
        policy, now = policy_at(change.log.head), change.log.now
        if not (agent in policy.agents and policy.may_use(user.username, agent)):
            raise NotPermitted("Choose one of the agents that you may use.")
        theirs = keys_of(policy, user)
        expired = [key for key in theirs if key_state(policy, key.id, now) == "expired"]
        if len(theirs) - len(expired) >= MOST_KEYS:
            raise Refused(f"You have {MOST_KEYS} keys, which is the most. Revoke one first.")
        for key in expired:
            revoke_key(key.id, actor=change.actor)
        expires_at = now + (lifetime or longest)
        return create_key(agent, actor=change.actor, person=user, label=label, expires_at=expires_at)


def rotate_own_key(user: User, key_id: str, agent: str, *, label: str = "") -> tuple[Key, str]:
    """For a key that was never copied, so the old one ends at once."""
    with key_change(f"web:{user.username}") as change:
        revoke_own_key(user, key_id)
        made = make_own_key(user, agent, label=label)
        change.summary = f"Rotate the key {key_id} of {user.username}"
    return made


def revoke_own_key(user: User, key_id: str) -> None:
    with key_change(f"web:{user.username}") as change:
        if all(key.id != key_id for key in keys_of(policy_at(change.log.head), user)):
            raise NotFound("You have no such key. It may have been revoked already.")
        change.summary = f"Revoke the key {key_id} of {user.username}"
        revoke_key(key_id, actor=change.actor)
