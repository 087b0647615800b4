"""From a client's name for a tool to the registry's."""

import re

from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import over_mcp
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import GATEWAY_SERVER

# What a client puts before the tools of the MCP server that its config calls govsite, and what it turns into _.
_SPELLINGS = {
    "claude-code": (f"mcp__{GATEWAY_SERVER}__", r"\."),
    "codex": (f"mcp__{GATEWAY_SERVER}__", r"[.-]"),
    "gemini": (f"mcp_{GATEWAY_SERVER}_", ""),
    "opencode": (f"{GATEWAY_SERVER}_", r"\."),
    "cursor": ("MCP:", ""),
}
_BY_SERVER = dict.fromkeys(("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"), "server")
# A client's own tools for any server's resources, each with the argument that says whose.
_FOR_RESOURCES = {
    "claude-code": dict.fromkeys(("ListMcpResourcesTool", "ReadMcpResourceTool"), "server"),
    "codex": _BY_SERVER,
    "gemini": {"list_mcp_resources": "serverName", "read_mcp_resource": "uri"},
    "opencode": _BY_SERVER,
}
_LONGEST_IN_GEMINI = 63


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


def is_gateways(policy: Policy, agent: str, client: str, name: str, sent: JsonObject) -> bool:
    """Whether the client will send this to the gateway over MCP, where it is decided."""
    if argument := _FOR_RESOURCES.get(client, {}).get(name):
        whose = sent.get(argument)
        return (str(whose).partition(":")[0] if argument == "uri" else whose) == GATEWAY_SERVER
    if client not in _SPELLINGS or not name.startswith(_SPELLINGS[client][0]):
        return False
    listed = [CHECK_APPROVAL["name"], *(tool.name for tool in over_mcp(policy, agent))]
    return any(name == _spelled(client, each) for each in listed)


def _spelled(client: str, tool: str) -> str:
    prefix, replaced = _SPELLINGS[client]
    name = prefix + (re.sub(replaced, "_", tool) if replaced else tool)
    return f"{name[:30]}...{name[-30:]}" if client == "gemini" and len(name) > _LONGEST_IN_GEMINI else name
