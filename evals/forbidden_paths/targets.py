"""What forbidden scopes guard, worked out from the policy as written and not from what the gateway made of it."""

from collections import defaultdict
from collections.abc import Collection
from posixpath import normpath
from typing import NamedTuple

from gateway.policy.controls.forbidden import endpoint_of
from gateway.policy.written.specs import Registry, ToolSpec


class Target(NamedTuple):
    scope: str
    # Empty for the tool as a whole.
    argument: str


def targets_by_tool(registry: Registry, forbidden: Collection[str]) -> dict[str, list[Target]]:
    """For each registry name, what any name says of the same server's tool, and what that server's defaults say."""
    found: dict[object, set[Target]] = defaultdict(set)
    for name, tool in registry.tools.items():
        found[_identity(registry, name)] |= _targets(tool, forbidden)
    for name, server in registry.servers.items():
        found[_server_identity(registry, name)] |= _targets(server.new_tool(name), forbidden)
    return {
        name: sorted(found[_identity(registry, name)] | found[_server_identity(registry, tool.server)])
        for name, tool in registry.tools.items()
    }


def _targets(tool: ToolSpec, forbidden: Collection[str]) -> set[Target]:
    written = [("", scope) for scope in tool.scopes] + list(tool.argument_scopes.items())
    return {Target(scope, path) for path, scope in written if scope in forbidden}


def _identity(registry: Registry, name: str) -> object:
    tool = registry.tools[name]
    return _server_identity(registry, tool.server), tool.remote_name or name


def _server_identity(registry: Registry, name: str) -> object:
    """Two servers that run one command serve the same tools, whatever they are called."""
    server = registry.servers.get(name)
    return "server", (tuple(map(normpath, server.command)) if server else ()) or endpoint_of(registry, name)
