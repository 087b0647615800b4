"""Forbidden scopes stick to a server's tool or argument, whatever the registry calls it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial
from posixpath import normpath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from gateway.policy.written.specs import Registry, ToolSpec


class Mark(NamedTuple):
    endpoint: str
    remote_name: str  # Empty for all of the server's tools, by its defaults.
    argument: str  # Empty for the tool as a whole.
    scope: str

    @property
    def tool(self) -> str:
        return self.remote_name or f"every tool of {self.endpoint}"


def endpoint_of(registry: Registry, server: str) -> str:
    """What a server is known by. Admins can add HTTP servers, so for those it is the address and not the name."""
    spec = registry.servers.get(server)
    if spec is None or not spec.url:
        return server
    url = urlsplit(spec.url)
    host = (url.hostname or "").rstrip(".")
    host = "localhost" if host in ("127.0.0.1", "::1") else host
    port = url.netloc.rpartition("@")[2].rpartition("]")[2].partition(":")[2].lstrip("0")
    return f"{host}:{'' if port in ('80', '443') else port}{normpath('/' + unquote(url.path).strip('/')).lower()}"


def marks_of(registry: Registry, forbidden: Collection[str]) -> set[Mark]:
    """Every forbidden scope in the registry. Tools that are switched off count too."""
    of_defaults = default_marks(registry, forbidden)
    marks, endpoint = set(of_defaults), cache(partial(endpoint_of, registry))
    for name, tool in registry.tools.items():
        for argument, scope in _scopes_in(tool):
            if scope in forbidden:
                marks.add(Mark(endpoint(tool.server), tool.remote_name or name, argument, scope))
        for mark in of_defaults:
            if mark.endpoint == endpoint(tool.server):
                marks.add(mark._replace(remote_name=tool.remote_name or name))
    return marks | {
        resources_mark(endpoint_of(registry, name), kind, scope)
        for name, server in registry.servers.items()
        for kind, settings in server.resource_specs.items()
        for scope in settings.scopes
        if scope in forbidden
    }


def default_marks(registry: Registry, forbidden: Collection[str]) -> set[Mark]:
    """Those in a server's defaults. They stick to each of its tools, whatever the tool's own keys say."""
    return {
        Mark(endpoint_of(registry, name), "", argument, scope)
        for name, server in registry.servers.items()
        if server.defaults
        for argument, scope in _scopes_in(server.new_tool(name))
        if scope in forbidden
    }


def _scopes_in(tool: ToolSpec) -> list[tuple[str, str]]:
    return [*(("", scope) for scope in tool.scopes), *tool.argument_scopes.items()]


def resources_mark(endpoint: str, kind: str, scope: str) -> Mark:
    return Mark(endpoint, f"{kind}/*", "", scope)


def unmarked_twins(registry: Registry, forbidden: Collection[str]) -> set[tuple[str, Mark]]:
    """Active tools that lack a mark which their remote name has on another server. No look at two addresses or
    commands can tell whether they lead to one server, so only the host may switch on such a tool."""
    marks = marks_of(registry, forbidden)
    addresses = {name: endpoint_of(registry, name) for name in registry.servers}
    endpoints, by_name = set(addresses.values()), defaultdict[str, list[Mark]](list)
    for mark in marks:
        by_name[mark.remote_name].append(mark)
    twins = {
        (name, mark._replace(endpoint=addresses[tool.server]))
        for name, tool in registry.tools.items()
        if tool.active and tool.server in addresses
        for mark in by_name[tool.remote_name or name]
        if mark.endpoint in endpoints
    }
    return {(name, mark) for name, mark in twins if mark not in marks}


def unmarked_resources(registry: Registry, forbidden: Collection[str]) -> set[tuple[str, str, Mark]]:
    """Likewise each active server's resources or prompts that lack a mark which another server's have."""
    marks = marks_of(registry, forbidden)
    twins = {
        (name, kind, resources_mark(endpoint_of(registry, name), kind, mark.scope))
        for name, server in registry.servers.items()
        for kind in server.resource_specs
        for mark in marks
        if server.active and mark == resources_mark(mark.endpoint, kind, mark.scope)
    }
    return {twin for twin in twins if twin[2] not in marks}
