"""A person's consent that a client acts as an agent in their name. It is a key of the policy, and revoked like one."""

from django.contrib.auth.models import User

from gateway.models import Consent
from gateway.policy.compiled import Policy
from gateway.runtime.changes import governed_change
from gateway.runtime.keys import create_key
from gateway.runtime.policies import policy_at
from gateway.runtime.refusals import NotPermitted, Refused

# Each is in every later policy version.
MOST_CONSENTS = 50


def agents_for(policy: Policy, username: str) -> list[str]:
    return [name for name in sorted(policy.agents) if policy.may_use(username, name)]


def give_consent(user: User, agent: str, *, client_id: str, client_name: str, destination: str) -> str:
    """The id of the consent's key. The same consent given again is the same key, so its run keeps its labels."""
    actor = f"web:{user.username}"
    with governed_change(actor, f"Let an OAuth client act as {agent} for {user.username}") as change:
        policy = policy_at(change.log.head)
        if not user.is_active or agent not in agents_for(policy, user.username):
            raise NotPermitted("You may not use that agent. Choose one from the list.")
        theirs = {key_id: key for key_id, key in policy.snapshot.keys.items() if key.person == user.username}
        for key_id in Consent.objects.filter(user=user, key__in=list(theirs)).values_list("key", flat=True):
            if (theirs[key_id].agent, theirs[key_id].client) == (agent, client_id):
                return str(key_id)
        if len(theirs) >= MOST_CONSENTS:
            raise Refused(f"You have {MOST_CONSENTS} connected clients, which is the most. Revoke one first.")
        key, _ = create_key(agent, actor=actor, label=client_name)
        Consent.objects.create(key=key, user=user, client_id=client_id, destination=destination)
    return key.id
