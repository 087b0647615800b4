"""Registering servers from the host, and asking the registered ones for their tools."""

from collections.abc import Mapping
from typing import Literal

from gateway.models import Server
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.written.specs import ServerSpec, Snapshot
from gateway.refusals import NotFound, Refused
from gateway.registry.catalog import Summary, record_catalog
from gateway.registry.changes import Change, make_change
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.servers.secrets import split_secrets
from gateway.registry.servers.targets import discover_each

Outcome = Literal["added", "updated", "unchanged"]

# A server's other settings outlast an import, unless the client's entry gives them too.
_CONNECTION = {"command", "env", "url", "headers"}


def import_servers(servers: Mapping[str, ServerSpec], *, actor: str) -> dict[str, Outcome]:
    """All or nothing. It starts no server and switches no tool on."""

    def write(change: Change) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        snapshot = policy_at(change.log.head).snapshot
        for name, (spec, sealed) in sealed_servers(servers, snapshot).items():
            old = snapshot.servers.get(name)
            new = _updated(old, spec) if old else spec
            Server.objects.update_or_create(name=name, defaults=new.model_dump(mode="json") | {"secrets": sealed})
            change.adopted |= {("servers", name), ("secrets", name)}
            same = (new, sealed) == (old, snapshot.secrets.get(name, ""))
            outcomes[name] = "unchanged" if same else "updated" if old else "added"
        return outcomes

    return make_change(actor, "Import servers", write)[1]


def _updated(old: ServerSpec, spec: ServerSpec) -> ServerSpec:
    given = _CONNECTION | (spec.model_fields_set & {"cwd", "timeout", "start_timeout"})
    new = old.model_copy(update={key: getattr(spec, key) for key in (given | {"cwd"} if spec.url else given)})
    return new.model_copy(update={"timeout": min(new.timeout, new.longest_call)})


def sealed_servers(servers: Mapping[str, ServerSpec], snapshot: Snapshot) -> dict[str, tuple[ServerSpec, str]]:
    """Each server without its secrets, and those sealed. Nothing is stored."""
    sealed, problems = {}, []
    for name, spec in servers.items():
        old = snapshot.servers.get(name)
        previous = Server(secrets=snapshot.secrets.get(name, ""), **old.model_dump(mode="json")) if old else None
        try:
            sealed[name] = split_secrets(spec, previous=previous, from_host=True)
        except PolicyError as error:
            problems += [Problem(("servers", name, *problem.place), problem.message) for problem in error.problems]
    if problems:
        raise PolicyError(problems)
    return sealed


def sync_servers(name: str | None = None, *, actor: str) -> dict[str, Summary | Refused]:
    """Ask one server, or all that are switched on. One that fails keeps its tools as they are."""
    snapshot = current_policy().snapshot
    if name is not None and name not in snapshot.servers:
        raise NotFound(f"There is no server named {name}. Servers: {', '.join(snapshot.servers) or 'none yet'}.")
    chosen = [name] if name else [server for server, spec in snapshot.servers.items() if spec.is_upstream]
    listed = discover_each({server: (snapshot.servers[server], snapshot.secrets.get(server, "")) for server in chosen})
    return {
        server: found if isinstance(found, Refused) else record_catalog(server, found, actor=actor)
        for server, found in listed.items()
    }
