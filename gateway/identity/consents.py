"""A person's consent that a client acts as an agent in their name. It is a key of the policy, and revoked like one."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User

from gateway.identity.keys import create_key, revoke_key, row_agrees
from gateway.identity.principals import key_state
from gateway.models import Consent, Key
from gateway.policy.compiled import Policy
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.changes import key_change
from gateway.registry.in_force import policy_at, version_at
from gateway.registry.leaving import end_for

# Every process holds each of them in memory.
MOST_CONSENTS = 50


def agents_for(policy: Policy, username: str) -> list[str]:
    return [name for name in sorted(policy.agents) if policy.may_use(username, name)]


def consents_of(policy: Policy, user: User) -> dict[str, Consent]:
    """Those that are not revoked, by their key's id, newest first."""
    named = [key_id for key_id, key in policy.snapshot.keys.items() if key.person == user.username and key.client]
    rows = Consent.objects.filter(user=user, key__in=named).select_related("key").order_by("-key__created_at")
    return {consent.key_id: consent for consent in rows}


def give_consent(user: User, agent: str, *, client_id: str, client_name: str, destination: str) -> str:
    """The id of the consent's key. The same consent given again renews that key, so its run keeps its labels."""
    actor = f"web:{user.username}"
    with key_change(actor) as change:
        policy, now = policy_at(change.log.head), change.log.now
        if not user.is_active or agent not in agents_for(policy, user.username):
            raise NotPermitted("Choose one of the agents that you may use.")
        change.summary = f"Let a client at {destination} act as {agent} for {user.username}"
        expires_at = now + timedelta(days=settings.GOVSITE_CONSENT_DAYS)
        theirs = {key_id: policy.snapshot.keys[key_id] for key_id in consents_of(policy, user)}
        for key_id, held in theirs.items():
            if (held.agent, held.client) == (agent, client_id) and row_agrees(key_id, held):
                Key.objects.filter(id=key_id).update(expires_at=expires_at)
                Consent.objects.filter(key=key_id).update(destination=destination)
                change.adopted.add(("keys", key_id))
                return key_id
        expired = [key_id for key_id in theirs if key_state(policy, key_id, now) == "expired"]
        if len(theirs) - len(expired) >= MOST_CONSENTS:
            raise Refused(f"You have {MOST_CONSENTS} connected apps, which is the most. Revoke one first.")
        for key_id in expired:
            revoke_key(key_id, actor=actor)
        key, _ = create_key(agent, actor=actor, label=client_name, expires_at=expires_at)
        Consent.objects.create(key=key, user=user, client_id=client_id, destination=destination)
    return key.id


def withdraw_consent(user: User, key_id: str) -> None:
    with key_change(f"web:{user.username}") as change:
        if key_id not in consents_of(policy_at(change.log.head), user):
            raise NotFound("You have no such connected app. It may have been revoked already.")
        change.summary = f"Revoke the consent {key_id} of {user.username}"
        revoke_key(key_id, actor=change.actor)


def revoke_consents(user: User, *, actor: str) -> None:
    """And all else that ends when a person leaves."""
    with key_change(actor, f"Revoke the consents of {user.username}") as change:
        change.adopted.update(("keys", key_id) for key_id in end_for(change.log, user))


def revoke_leaked(key_id: str) -> None:
    """Two parties have held one refresh token, and there is no telling which of them is the person's client."""
    with key_change("oauth", f"Revoke the consent {key_id}, as a spent refresh token was used again") as change:
        if key_id in version_at(change.log.head).keys:
            revoke_key(key_id, actor=change.actor)
