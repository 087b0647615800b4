"""A person connects a server for their own calls, by pasting a token or signing in, or disconnects it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial

from django.contrib.auth.models import User

from gateway.audit.log import locked_log
from gateway.models import ServerGrant
from gateway.models.sealing import seal, unseal
from gateway.policy.written.specs import TOKEN, Snapshot
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.servers import personal
from gateway.registry.servers.grants import grant_of
from gateway.registry.servers.sign_in import Offer, SignIn, begin, offer_of, redeem, revoke
from gateway.upstreams.oauth.client import Client, Credentials
from gateway.upstreams.secrets.sensitivity import SHORTEST_SECRET

LONGEST_TOKEN = 8000

# Line breaks with their indents, and what web pages put into a long word so that it can wrap.
_UNSEEN = re.compile(r"[\r\n]\s*|[\u00ad\u200b-\u200d\u2060\ufeff]")


def paste(server: str, user: User, pasted: str, *, owner: str) -> None:
    """`owner` is from when the person was shown where the token goes: see `personal.owner_of`."""
    if not (places := personal.connection_to(current_policy(), user, server).spec.token_places):
        raise Refused(f"Server {server} takes a sign-in, and no token. Choose Sign in.")
    personal.keep(user, server, {"access": token_in(pasted, places), "owner": owner})


def begin_own(server: str, user: User, *, redirect_uri: str) -> tuple[str, str]:
    """Where to send the browser, and what its session must keep.

    Where the gateway cannot register itself, the client that an admin made serves everyone.
    """
    policy = current_policy()
    connection = personal.connection_to(policy, user, server)
    if connection.spec.token_places:
        raise Refused(f"Server {server} takes a token, and no sign-in. Paste yours.")
    owner = personal.owner_of(policy.snapshot, server, user.pk, user.username)
    offer = offer_of(server, connection.grant)
    begin_with = partial(begin, offer, redirect_uri=redirect_uri, scope=offer.provider.scope, owner=owner)
    try:
        return begin_with(credentials=None)
    except Refused as refusal:
        if lent := _admins_client(policy.snapshot, offer):
            return begin_with(credentials=lent)
        raise Refused(f"{refusal} Only an admin can do that, on the server's page in the admin.") from None


def finish_own(sign_in: SignIn, answer: Mapping[str, str], user: User) -> bool:
    """Store the tokens. Returns whether they will last."""
    tokens, scope = redeem(sign_in, answer)
    more = {"issuer": sign_in.issuer, "scope": scope, "client": seal(asdict(sign_in.client))}
    personal.keep(user, sign_in.server, asdict(replace(tokens, owner=sign_in.owner)), **more)
    return tokens.lasting


def disconnect_own(server: str, user: User) -> bool:
    """Delete the tokens. Returns whether the provider has also revoked them, which it never has a pasted one."""
    with locked_log() as log:
        if (grant := ServerGrant.objects.filter(user=user, server__name=server).first()) is None:
            raise Refused(f"You have not connected server {server}.")
        personal.end(log, ServerGrant.objects.filter(id=grant.id), user.username)
    return bool(grant.client) and revoke(grant)


def token_in(pasted: str, places: Mapping[str, str]) -> str:
    """People paste what they copied: with quotes, broken across lines, or with the header or variable around it."""
    if len(pasted) > LONGEST_TOKEN:
        raise Refused(f"That is too long for a token, which has at most {LONGEST_TOKEN:,} characters.")
    names = "|".join(map(re.escape, ["Authorization", *places]))
    words = "|".join(re.escape(word) for value in ["Bearer ", *places.values()] if (word := value.removesuffix(TOKEN)))
    around = rf"(?:export +)?(?:(?:{names}) *[:=] *)?[\"'`]?(?:{words})? *(.*?)[\"'`]?"
    found = re.fullmatch(around, _UNSEEN.sub("", pasted).strip(), re.IGNORECASE)
    token = found[1] if found else ""
    if not re.fullmatch(rf"[!-~]{{{SHORTEST_SECRET},}}", token) or token.lower() in ("bearer", TOKEN):
        raise Refused(
            f"That is not a token, which is one word of {SHORTEST_SECRET} or more letters, digits and punctuation. "
            "Copy it again, with nothing around it."
        )
    return token


def _admins_client(snapshot: Snapshot, offer: Offer) -> Credentials | None:
    """Its secret goes only to the address at which the admin used it."""
    if grant := grant_of(snapshot, offer.target.name):
        client, provider = Client(**unseal(grant.client)), offer.provider
        if grant.issuer == provider.issuer and client.token_endpoint == str(provider.metadata.token_endpoint):
            return Credentials(client.id, client.secret, client.method)
    return None
