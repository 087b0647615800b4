"""Keeps a grant's access token fresh.

A refresh token may work only once, and a provider that sees it again may end the grant. So a process claims a refresh
in the database, the others wait for its result, and the new tokens are stored before anything uses them.
"""

import time
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseFault
from django.db import connection
from django.utils import timezone

from gateway.audit.log import Kind, locked_log
from gateway.models import ServerGrant
from gateway.models.sealing import SealError, seal, unseal
from gateway.registry.servers.personal import connect_link
from gateway.upstreams.diagnosis import SERVERS_PAGE
from gateway.upstreams.http.bearer import Access, NoToken
from gateway.upstreams.oauth.asking import ANSWER_SECONDS, OAuthFault
from gateway.upstreams.oauth.client import Client, Denied, Tokens
from gateway.upstreams.secrets.sensitivity import SHORTEST_SECRET

# After this, the process that claimed a refresh is taken for dead.
CLAIM = timedelta(seconds=60)
# Between attempts, while the provider fails or the server rejects even new tokens.
PAUSE = timedelta(seconds=5)
WAIT_SECONDS = ANSWER_SECONDS + 2
_POLL_SECONDS = 0.05
_SAVE_ATTEMPTS = 20


def fetch_access(grant_id: str, rejected: str, owner: str = "") -> Access:
    """Blocks, so it needs a thread that nothing else is using. Raises `NoToken`. A person's has an `owner`."""
    try:
        return _access(grant_id, rejected, owner)
    except DatabaseFault:
        raise NoToken("has no access token, as the database cannot be reached") from None
    except SealError as error:
        raise NoToken(f"has no access token. {error}") from None
    finally:
        connection.close()


def _access(grant_id: str, rejected: str, owner: str) -> Access:
    give_up_at, tried = time.monotonic() + WAIT_SECONDS, False
    while grant := ServerGrant.objects.filter(id=grant_id).first():
        if grant.lapsed and grant.person:
            raise NoToken(f"needs {grant.person} to connect it again, at {connect_link(grant.server.name)}")
        if grant.lapsed:
            raise NoToken(f"needs an admin to connect it again, at {SERVERS_PAGE}. {grant.fault}")
        tokens = Tokens(**unseal(grant.tokens))
        if tokens.owner != owner:
            break
        due, refused = time.time() >= tokens.renew_at, _header(tokens) == rejected
        since = abs(timezone.now() - grant.tried_at) if grant.tried_at else timedelta.max
        if not due and not (refused and tokens.refresh):
            return _held(grant, tokens, tokens.renew_at)
        if grant.refreshing and since < CLAIM:
            if time.monotonic() > give_up_at:
                return _making_do(grant, tokens, "Another process began a refresh, and has not finished it")
            time.sleep(_POLL_SECONDS)
        elif tried or (since < PAUSE and (grant.fault or not due)):
            return _making_do(grant, tokens, grant.fault or "The provider's new token had expired already")
        elif tried := _claim(grant):
            _refresh(grant, tokens)
    raise NoToken("has been disconnected")


def _claim(grant: ServerGrant) -> bool:
    unchanged = ServerGrant.objects.filter(id=grant.id, tokens=grant.tokens, tried_at=grant.tried_at)
    return bool(unchanged.update(refreshing=True, tried_at=timezone.now()))


def _refresh(grant: ServerGrant, tokens: Tokens) -> None:
    try:
        if not tokens.refresh:
            raise Denied("Its token has expired, and the provider gave no refresh token")
        fresh = Client(**unseal(grant.client)).refresh(tokens)
    except OAuthFault as fault:
        _save(grant, fault=str(fault).replace("\0", ""), lapsed=isinstance(fault, Denied))
    else:
        _save(grant, tokens=seal(asdict(replace(fresh, owner=tokens.owner))), fault="", lapsed=False)


def _save(grant: ServerGrant, **columns: Any) -> None:
    """It outlasts a short outage of the database, as this may be the only copy of the refresh token."""
    for attempts_left in reversed(range(_SAVE_ATTEMPTS)):
        try:
            with locked_log() as log:
                unchanged = ServerGrant.objects.filter(id=grant.id, tokens=grant.tokens)
                if unchanged.update(refreshing=False, tried_at=log.now, **columns) and columns["lapsed"]:
                    person = grant.person or None
                    log.append(Kind.SERVER, server=grant.server.name, state="lapsed", grant=grant.id, person=person)
            return
        except DatabaseFault:
            if not attempts_left:
                raise
            connection.close()
            time.sleep(1)


def _making_do(grant: ServerGrant, tokens: Tokens, fault: str) -> Access:
    """There is no new token for now, so the old one serves for as long as it lasts."""
    if time.time() >= tokens.expires_at:
        raise NoToken(f"has an expired token, which could not be refreshed. {fault}")
    return _held(grant, tokens, min(time.time() + PAUSE.total_seconds(), tokens.expires_at))


def _held(grant: ServerGrant, tokens: Tokens, until: float) -> Access:
    secrets = tokens.access, tokens.refresh, Client(**unseal(grant.client)).secret
    return Access(_header(tokens), until, tuple(secret for secret in secrets if len(secret) >= SHORTEST_SECRET))


def _header(tokens: Tokens) -> str:
    return f"Bearer {tokens.access}"
