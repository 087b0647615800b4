"""What forbidden scopes guard, worked out from the policy as written and not from what the gateway made of it."""

from collections import defaultdict
from collections.abc import Collection
from posixpath import normpath
from typing import NamedTuple

from gateway.policy.controls.forbidden import endpoint_of
from gateway.policy.written.specs import Registry


class Target(NamedTuple):
    scope: str
    # Empty for the tool as a whole.
    argument: str


def targets_by_tool(registry: Registry, forbidden: Collection[str]) -> dict[str, list[Target]]:
    """For each registry name, what any name says of the same server's tool."""
    found: dict[object, set[Target]] = defaultdict(set)
    for name, tool in registry.tools.items():
        written = [("", scope) for scope in tool.scopes] + list(tool.argument_scopes.items())
        found[_identity(registry, name)] |= {Target(scope, path) for path, scope in written if scope in forbidden}
    return {name: sorted(found[_identity(registry, name)]) for name in registry.tools}


def _identity(registry: Registry, name: str) -> object:
    """Two servers that run one command serve the same tools, whatever they are called."""
    tool = registry.tools[name]
    server = registry.servers.get(tool.server)
    command = tuple(map(normpath, server.command)) if server else ()
    return command or endpoint_of(registry, tool.server), tool.remote_name or name
