"""The keys that a person makes and revokes for themselves."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac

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


def make_own_key(
    user: User, agent: str, *, label: str = "", lifetime: timedelta | None = None, once: str = ""
) -> tuple[Key, str]:
    """It lasts no longer than a consent would. A person gets only one key for each value of `once`."""
    key_id = once and f"key_{salted_hmac('own key', f'{user.pk} {once}', algorithm='sha256').hexdigest()[:16]}"
    longest = timedelta(days=settings.GOVSITE_CONSENT_DAYS)
    if lifetime is not None and not timedelta(0) < lifetime <= longest:
        raise Refused(f"A key that you make can last for at most {longest.days} days.")
    with key_change(f"web:{user.username}", f"Create a key for {agent} in the name of {user.username}") as change:
        policy, now = policy_at(change.log.head), change.log.now
        if not (agent in policy.agents and policy.may_use(user.username, agent)):
            raise NotPermitted("Choose one of the agents that you may use.")
        if key_id and Key.objects.filter(id=key_id).exists():
            raise Refused(f"This form has already made {key_id}. If you did not copy it, revoke it and make another.")
        theirs = keys_of(policy, user)
        expired = [key for key in theirs if key_state(policy, key.id, now) == "expired"]
        if len(theirs) - len(expired) >= MOST_KEYS:
            raise Refused(f"You have {MOST_KEYS} keys, which is the most. Revoke one first.")
        for key in expired:
            revoke_key(key.id, actor=change.actor)
        expires_at = now + (lifetime or longest)
        return create_key(agent, actor=change.actor, person=user, label=label, expires_at=expires_at, key_id=key_id)


def revoke_own_key(user: User, key_id: str) -> None:
    with key_change(f"web:{user.username}") as change:
        if all(key.id != key_id for key in keys_of(policy_at(change.log.head), user)):
            raise NotFound("You have no such key. It may have been revoked already.")
        change.summary = f"Revoke the key {key_id} of {user.username}"
        revoke_key(key_id, actor=change.actor)
