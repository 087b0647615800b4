"""Connecting a server by OAuth, and disconnecting it: an admin for the gateway, or a person for their own calls.

No provider is asked anything while the log is locked.
"""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace

from mcp.client.auth.utils import issuers_match, union_scopes

from gateway.audit.log import Kind
from gateway.models import Server, ServerGrant
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused
from gateway.registry.changes import Change, governed_change
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.servers.grants import grant_of, naming_grant
from gateway.registry.servers.targets import target_of
from gateway.upstreams.oauth.asking import OAuthFault
from gateway.upstreams.oauth.client import (
    Client,
    Credentials,
    Tokens,
    authorization_url,
    client_of,
    complaint,
    register,
)
from gateway.upstreams.oauth.offline import offline_parameters
from gateway.upstreams.oauth.provider import Provider, find_provider
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target

SIGN_IN_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Offer:
    """Where a server says to sign in."""

    target: Target
    provider: Provider


@dataclass(frozen=True, slots=True)
class SignIn:
    """One that has begun. It is kept, sealed, in the browser's session."""

    server: str
    url: str = field(repr=False)
    client: Client
    issuer: str
    sends_iss: bool
    scope: str
    redirect_uri: str
    state: str = field(default_factory=secrets.token_urlsafe, repr=False)
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(64), repr=False)
    began_at: float = field(default_factory=time.time)
    # For a person's own: see `personal.owner_of`.
    owner: str = field(default="", repr=False)


def offer_of(server: str, own: ServerGrant | None = None) -> Offer:
    snapshot = current_policy().snapshot
    target = _target(snapshot, server)
    with _refusing(server, target.secrets):
        provider = find_provider(target)
    if (grant := own or grant_of(snapshot, server)) and grant.wanted_scope:
        provider = replace(provider, scope=union_scopes(provider.scope, f"{grant.scope} {grant.wanted_scope}") or "")
    return Offer(target, provider)


def begin(
    offer: Offer,
    *,
    redirect_uri: str,
    scope: str,
    credentials: Credentials | None,
    offline: bool = True,
    owner: str = "",
) -> tuple[str, str]:
    """Where to send the browser, and what its session must keep."""
    target, provider = offer.target, offer.provider
    with _refusing(target.name, target.secrets):
        client = client_of(provider, credentials or register(provider, redirect_uri, scope))
    sends_iss = bool(provider.metadata.authorization_response_iss_parameter_supported)
    sign_in = SignIn(target.name, target.url, client, provider.issuer, sends_iss, scope, redirect_uri, owner=owner)
    parameters = offline_parameters(str(provider.metadata.authorization_endpoint)) if offline else {}
    parameters |= {"state": sign_in.state, "redirect_uri": redirect_uri, "scope": scope}
    return authorization_url(provider, client, verifier=sign_in.verifier, **parameters), seal(asdict(sign_in))


def resume(kept: str | None, state: str) -> SignIn:
    """The session's sign-in, if this answer is to it."""
    if kept:
        with suppress(SealError):
            fields = unseal(kept)
            if secrets.compare_digest(fields["state"].encode(), state.encode()):
                return SignIn(**fields | {"client": Client(**fields["client"])})
    raise Refused("This answer is not to the sign-in that was last begun in this browser. Connect the server again.")


def finish(sign_in: SignIn, answer: Mapping[str, str], *, actor: str) -> bool:
    """Store the tokens. Returns whether they will last: they can be refreshed, or do not expire."""
    server = sign_in.server
    tokens, scope = redeem(sign_in, answer)
    with governed_change(actor, f"Connect server {server}") as change:
        if _target(policy_at(change.log.head).snapshot, server).url != sign_in.url:
            raise Refused(f"Server {server} was not connected, as its URL changed while you signed in.")
        grant = ServerGrant.objects.create(
            id=secrets.token_hex(8),
            server=Server.objects.get(name=server),
            issuer=sign_in.issuer,
            scope=scope,
            connected_by=actor,
            connected_at=change.log.now,
            client=seal(asdict(sign_in.client)),
            tokens=seal(asdict(tokens)),
        )
        _name_grant(change, server, grant.id)
        change.log.append(
            Kind.SERVER, server=server, state="connected", actor=actor, grant=grant.id, issuer=grant.issuer, scope=scope
        )
    return tokens.lasting


def disconnect(server: str, *, actor: str) -> bool:
    """Delete the tokens. Returns whether the provider has also revoked them."""
    with governed_change(actor, f"Disconnect server {server}") as change:
        if (grant := grant_of(policy_at(change.log.head).snapshot, server)) is None:
            raise Refused(f"Server {server} is not connected.")
        _name_grant(change, server, None)
    return revoke(grant)


def revoke(grant: ServerGrant) -> bool:
    with suppress(OAuthFault, SealError):
        return Client(**unseal(grant.client)).revoke(Tokens(**unseal(grant.tokens)))
    return False


def redeem(sign_in: SignIn, answer: Mapping[str, str]) -> tuple[Tokens, str]:
    """The tokens, and their scopes."""
    with _refusing(sign_in.server, (sign_in.client.secret,)):
        tokens = sign_in.client.redeem(_code_in(answer, sign_in), sign_in.verifier, sign_in.redirect_uri)
    return tokens, redact(tokens.scope or sign_in.scope, (tokens.access, tokens.refresh)).replace("\0", "")


def _code_in(answer: Mapping[str, str], sign_in: SignIn) -> str:
    if time.time() - sign_in.began_at > SIGN_IN_SECONDS:
        raise OAuthFault(f"The sign-in took over {SIGN_IN_SECONDS // 60} minutes. Begin again")
    # RFC 9207. Another provider's code must not reach this one, nor its error be shown as this one's.
    if (sign_in.sends_iss or "iss" in answer) and not issuers_match(answer.get("iss", ""), sign_in.issuer):
        raise OAuthFault(f"The answer does not name {sign_in.issuer} as its issuer")
    if "error" in answer or not answer.get("code"):
        reason = complaint(answer.get("error"), answer.get("error_description")) or "with no code"
        raise OAuthFault(f"The provider answered {reason}")
    return answer["code"]


def _name_grant(change: Change, server: str, grant_id: str | None) -> None:
    # From the policy in force, so that a secret edited from outside cannot ride along.
    sealed = policy_at(change.log.head).snapshot.secrets.get(server, "")
    Server.objects.filter(name=server).update(secrets=naming_grant(sealed, grant_id))
    change.adopted.add(("secrets", server))


def _target(snapshot: Snapshot, server: str) -> Target:
    spec = snapshot.servers.get(server)
    if spec is None or not spec.url:
        raise Refused(f"Server {server} has no URL in the policy in force. Only an HTTP server can be connected.")
    return target_of(server, spec, snapshot.secrets.get(server, ""))


@contextmanager
def _refusing(server: str, hidden: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except OAuthFault as fault:
        raise Refused(redact(f"Server {server} was not connected. {str(fault).rstrip('.')}.", hidden)) from None
