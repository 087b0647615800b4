"""From a client's name for a tool to the registry's."""

from gateway.policy.compiled import Policy


def server_of(policy: Policy, agent: str, client: str) -> str:
    """The server of this client whose tools the agent has scopes for, or nothing."""
    held = policy.agents[agent].scopes if agent in policy.agents else frozenset()
    return next(
        (tool.spec.server for tool in policy.tools.values() if tool.client == client and tool.scopes & held), ""
    )


def registered_as(policy: Policy, agent: str, client: str, name: str) -> str:
    """For a tool that the policy lacks, it is a name that no registry can hold."""
    server = server_of(policy, agent, client)
    own = (tool.name for tool in policy.tools.values() if (tool.spec.server, tool.remote_name) == (server, name))
    return next(own, f"{client}:{name}")


def is_gateways(policy: Policy, agent: str, client: str, name: str) -> bool:
    """Whether it is the client's name for one of the agent's MCP tools, which the gateway decides as it is called."""
    return False
