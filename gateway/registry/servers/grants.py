"""Which grant a server uses. Its id is one of the server's secrets, and so part of the policy.

Connecting or disconnecting therefore holds from the next call in every process, votes lapse when the account may have
changed, and a new URL drops the grant with the other secrets.
"""

from contextlib import suppress

from gateway.audit.log import Kind, Log
from gateway.models import ServerGrant
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.written.specs import Snapshot

# No slot has this name, since each has a dot in it.
GRANT = "grant"
_LONGEST_WANTED = 4000


def grant_named_in(sealed: str) -> str:
    return str(unseal(sealed).get(GRANT, {}).get("value", "")) if sealed else ""


def naming_grant(sealed: str, grant_id: str | None) -> str:
    """The same secrets, with this grant or with none."""
    secrets = {slot: secret for slot, secret in (unseal(sealed) if sealed else {}).items() if slot != GRANT}
    if grant_id:
        secrets[GRANT] = {"value": grant_id, "expand": False}
    return seal(secrets) if secrets else ""


def grant_of(snapshot: Snapshot, server: str) -> ServerGrant | None:
    with suppress(SealError):
        return ServerGrant.objects.filter(id=grant_named_in(snapshot.secrets.get(server, ""))).first()
    return None


def note_wanted_scope(snapshot: Snapshot, server: str, scope: str, own_grant: str = "") -> None:
    """Call it with the log locked."""
    if grant := ServerGrant.objects.filter(id=own_grant).first() if own_grant else grant_of(snapshot, server):
        wanted = " ".join(dict.fromkeys(f"{grant.wanted_scope} {scope}".split()))
        if wanted != grant.wanted_scope and len(wanted) <= _LONGEST_WANTED:
            ServerGrant.objects.filter(id=grant.id).update(wanted_scope=wanted)


def drop_unnamed_grants(log: Log, snapshot: Snapshot, actor: str) -> None:
    for grant in ServerGrant.objects.filter(person="").select_related("server"):
        with suppress(SealError):
            if grant_named_in(snapshot.secrets.get(grant.server.name, "")) != grant.id:
                log.append(Kind.SERVER, server=grant.server.name, state="disconnected", actor=actor, grant=grant.id)
                grant.delete()
