"""People's own grants, at the servers with `credentials: person`.

They are no part of the policy. Each decision reads its person's grant under the log's lock, so a change holds from the
next call in every process. What a grant may be used for is sealed with its tokens, so editing its row gains nothing.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from django.contrib.auth.models import User
from django.db.models import F, QuerySet

from gateway.audit.log import Kind, Log, locked_log
from gateway.models import Server, ServerGrant
from gateway.models.prepared import Select
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import METHODS, servers_in_reach
from gateway.policy.controls.tool_list import reachable
from gateway.policy.decisions import RunFacts, Unconnected
from gateway.policy.problems import Problem
from gateway.policy.values import JsonObject, digest
from gateway.policy.written.specs import ServerSpec, Snapshot
from gateway.refusals import NotFound, Refused
from gateway.registry.address import dashboard_address
from gateway.registry.in_force import policy_at
from gateway.registry.servers.grants import GRANT

NOT_IN_REACH = "None of the agents that you may use needs your own account at that server."

# By the account behind the key as well as by name, since a name can pass to another account.
_OF_CALL = Select(
    ServerGrant,
    "person = %s AND server_id IN (SELECT id FROM gateway_server WHERE name = %s) AND user_id IN (SELECT u.id FROM "
    "auth_user u JOIN gateway_consent c ON c.user_id = u.id WHERE c.key_id = %s AND u.is_active AND u.username = %s)",
)
# These secrets only list a server's tools, and say nothing of where a person's token goes.
_FOR_LISTING = (GRANT, "listing_token.token")


@dataclass(frozen=True, slots=True)
class Connection:
    """How one person stands at one server."""

    server: str
    spec: ServerSpec
    grant: ServerGrant | None
    # Otherwise they can only disconnect it.
    in_reach: bool

    @property
    def state(self) -> Literal["connected", "not connected", "lapsed"]:
        return "not connected" if self.grant is None else "lapsed" if self.grant.lapsed else "connected"


def connect_link(server: str) -> str:
    return f"{dashboard_address()}/connections/{server}/"


def owner_of(snapshot: Snapshot, server: str, user_id: int | None, person: str) -> str:
    """A digest of an account, and of all that says where its token goes. A variable can name a host as a URL does."""
    spec, sealed = snapshot.servers[server], snapshot.secrets.get(server)
    stored = {slot: value for slot, value in (unseal(sealed) if sealed else {}).items() if slot not in _FOR_LISTING}
    address = spec.model_dump(mode="json", include={"credentials", "command", "cwd", "env", "url", "headers"})
    return digest([user_id, person, server, address, stored])


def is_as_given(snapshot: Snapshot, server: str, grant: ServerGrant) -> bool:
    if server in snapshot.servers:
        with suppress(SealError):
            return bool(unseal(grant.tokens).get("owner") == owner_of(snapshot, server, grant.user_id, grant.person))
    return False


def grant_for_call(snapshot: Snapshot, key: str, person: str, server: str) -> str | Unconnected:
    for grant in _OF_CALL(person, server, key, person):
        if is_as_given(snapshot, server, grant):
            return Unconnected(connect_link(server), lapsed=True) if grant.lapsed else grant.id
    return Unconnected(connect_link(server))


def connections_of(policy: Policy, user: User) -> list[Connection]:
    """The servers that their agents reach, and any other that they have connected."""
    snapshot = policy.snapshot
    if not (servers := {name: spec for name, spec in sorted(snapshot.servers.items()) if spec.credentials}):
        return []
    rows = ServerGrant.objects.filter(user=user, person=user.username).select_related("server")
    grants = {row.server.name: row for row in rows if is_as_given(snapshot, row.server.name, row)}
    reached = {
        name for agent in policy.agents if policy.may_use(user.username, agent) for name in _reach(policy, agent)
    }
    listed = [Connection(name, spec, grants.get(name), name in reached) for name, spec in servers.items()]
    return [each for each in listed if each.in_reach or each.grant]


def connection_to(policy: Policy, user: User, server: str) -> Connection:
    """One that they may connect."""
    for connection in connections_of(policy, user):
        if connection.server == server and connection.in_reach:
            return connection
    raise NotFound(NOT_IN_REACH)


def keep(user: User, server: str, tokens: JsonObject, *, issuer: str = "", scope: str = "", client: str = "") -> None:
    """Store a grant in place of the person's earlier one. It has a new id, which ends the earlier one's instances."""
    with locked_log() as log:
        policy, person = policy_at(log.head), user.username
        connection_to(policy, user, server)
        if tokens["owner"] != owner_of(policy.snapshot, server, user.pk, person):
            raise Refused(f"Server {server} was not connected, as its address has changed meanwhile. Begin again.")
        ServerGrant.objects.filter(user=user, server__name=server).delete()
        grant = ServerGrant.objects.create(
            id=secrets.token_hex(8),
            server=Server.objects.get(name=server),
            user=user,
            person=person,
            issuer=issuer,
            scope=scope,
            connected_by=person,
            connected_at=log.now,
            client=client,
            tokens=seal(tokens),
        )
        more: JsonObject = {"grant": grant.id, "issuer": issuer or None, "scope": scope or None}
        log.append(Kind.SERVER, server=server, state="connected", actor=person, person=person, **more)


def end(log: Log, grants: Iterable[ServerGrant], actor: str) -> None:
    """Each process sees the entry, and ends the grant's instances."""
    for grant in grants:
        whose: JsonObject = {"server": grant.server.name, "person": grant.person, "grant": grant.id}
        log.append(Kind.SERVER, state="disconnected", actor=actor, **whose)
        grant.delete()


def end_connections(log: Log, has_left: Callable[[str], bool]) -> None:
    """Of the people with those names, and of any account that no longer has the name that it connected under."""
    named = _peoples().annotate(present=F("user__username"))
    end(log, [grant for grant in named if has_left(grant.person) or grant.present != grant.person], "gateway")


def end_connections_to_moved(log: Log, snapshot: Snapshot, servers: Collection[str], actor: str) -> list[Problem]:
    """Returns a warning for each of these servers that people must connect again."""
    grants = _peoples().filter(server__name__in=servers)
    stale = [grant for grant in grants if not is_as_given(snapshot, grant.server.name, grant)]
    end(log, stale, actor)
    return [
        Problem(
            ("servers", name), f"Its address has changed, so its people ({count}) must connect again.", warning=True
        )
        for name, count in Counter(grant.server.name for grant in stale).items()
    ]


def _peoples() -> QuerySet[ServerGrant]:
    return ServerGrant.objects.exclude(person="").select_related("server")


def _reach(policy: Policy, agent: str) -> set[str]:
    """The servers that an agent's calls go to, with those of their previews and undos."""
    specs = [tool.spec for tool in reachable(policy, agent)]
    own_calls = [call for spec in specs for call in (spec.preview, spec.undo, spec.undo and spec.undo.before) if call]
    specs += [policy.tools[call.tool].spec for call in own_calls if call.tool in policy.tools]
    resources = {server for kind in METHODS for server in servers_in_reach(policy, agent, kind, RunFacts())}
    return {spec.server for spec in specs} | resources
