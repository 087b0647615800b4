"""Who a key stands for."""

from datetime import datetime
from typing import Literal

from gateway.costs.records import Record
from gateway.identity.tokens import Token
from gateway.models import Run
from gateway.policy.compiled import Policy
from gateway.policy.written.specs import KeySpec


class Principal(Record, frozen=True, kw_only=True):
    agent: str
    # The key's id, and the digest of its secret. A run's key has no id.
    key: str = ""
    digest: str
    # For a run's key: the run, and the tools that it is narrowed to.
    run: str = ""
    tools: frozenset[str] | None = None
    # In whose name it calls, if anyone's.
    person: str = ""
    # For an OAuth token, which `digest` is then the digest of: the endpoint that it was presented at.
    audience: str = ""


def key_in_force(policy: Policy, key_id: str, now: datetime) -> KeySpec | None:
    """None for a key that is unknown, revoked or expired, and for one whose person may not use its agent."""
    key = policy.snapshot.keys.get(key_id)
    if key and key.person and not policy.may_use(key.person, key.agent):
        return None
    return key if key and (key.expires_at is None or key.expires_at > now) else None


def key_state(policy: Policy, key_id: str, now: datetime) -> Literal["active", "expired", "suspended", "revoked"]:
    """For showing."""
    if (key := policy.snapshot.keys.get(key_id)) is None:
        return "revoked"
    if key_in_force(policy, key_id, now):
        return "active"
    return "expired" if key.expires_at and key.expires_at <= now else "suspended"


def principal_of(policy: Policy, digest: str, now: datetime) -> Principal | None:
    key_id = policy.keys.get(digest, "")
    key = key_in_force(policy, key_id, now)
    if key is None or key.launcher:
        return None
    return Principal(agent=key.agent, key=key_id, digest=digest, person=key.person)


def token_principal(policy: Policy, token: Token | None, key_id: str, audience: str, now: datetime) -> Principal | None:
    """The toolkit's own check takes a prefix for a match, and no audience for any."""
    if token is None or token.expires_at <= now or token.audiences != (audience,):
        return None
    key = key_in_force(policy, key_id, now)
    if key is None or not (key.person and key.client):
        return None
    return Principal(agent=key.agent, key=key_id, digest=token.digest, person=key.person, audience=audience)


def run_principal(policy: Policy, run: Run | None, now: datetime) -> Principal | None:
    """A run's key ends with the run, and with the launcher key that started it."""
    if run is None or run.ended_at or run.key_expires_at is None or run.key_expires_at <= now:
        return None
    if run.key and not key_in_force(policy, run.key, now):
        return None
    tools = None if run.tools is None else frozenset(run.tools)
    return Principal(agent=run.agent, digest=run.key_digest, run=run.id, tools=tools, person=requester_of(policy, run))


def requester_of(policy: Policy, run: Run) -> str:
    """The run's person. Its key has their present name, should they have been renamed since it began."""
    key = policy.snapshot.keys.get(run.key)
    return key.person if key else run.person
