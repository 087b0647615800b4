"""Which tools an agent should see, worked out from the policy as written. It shares no code with the gateway's list."""

from collections.abc import Collection

from gateway.policy.written.specs import Snapshot

_AUTONOMIES = ["read_only", "propose", "contact", "act"]
_MAY_USE = {"read": _AUTONOMIES, "write": _AUTONOMIES[1:], "contact": _AUTONOMIES[2:]}


def expected_tools(
    snapshot: Snapshot, agent_name: str, forbidden: Collection[str], narrowed: Collection[str] | None
) -> list[str]:
    agent = snapshot.agents.get(agent_name)
    if agent is None or not agent.active or any(scope in forbidden for scope in agent.scopes):
        return []

    def address(name: str) -> tuple[str, str]:
        tool = snapshot.tools[name]
        server = snapshot.servers.get(tool.server)
        return (server and server.url.rstrip("/").lower()) or tool.server, tool.remote_name or name

    closed = {address(name) for name, tool in snapshot.tools.items() if set(tool.scopes).intersection(forbidden)}
    return sorted(
        name
        for name, tool in snapshot.tools.items()
        if tool.active
        and _served(snapshot, name)
        and address(name) not in closed
        and len(tool.scopes) > 0
        and all(scope in agent.scopes for scope in tool.scopes)
        and tool.tier <= agent.clearance
        and agent.autonomy in _MAY_USE[tool.mode]
        and (narrowed is None or name in narrowed)
    )


def _served(snapshot: Snapshot, name: str) -> bool:
    server = snapshot.tools[name].server
    if server == "govsite":
        return True
    pinned = name in snapshot.pins and snapshot.pins[name].status == "pinned"
    spec = snapshot.servers.get(server)
    # A client's own tools are never listed.
    return pinned and spec is not None and spec.active and not spec.client
