"""Which of a client's tools are the gateway's own, and so pass the hook."""

import pytest

from gateway.policy.compiled import compile_policy
from gateway.policy.hooks.names import is_gateways
from gateway.policy.written.specs import Snapshot

LONG = "a" * 30 + "b" * 30
SCOPES = {"jira.add-note": "write:held", LONG: "write:held", "pay": "write:other"}
POLICY = compile_policy(
    Snapshot(
        servers={"store": {"command": ["server"]}, "laptop": {"client": "codex"}},
        tools={name: {"server": "store", "scopes": [scope]} for name, scope in SCOPES.items()}
        | {"shell": {"server": "laptop", "scopes": ["write:held"]}},
        pins={name: {"definition": {"name": name, "inputSchema": {"type": "object"}}} for name in SCOPES},
        agents={"coder": {"autonomy": "propose", "scopes": ["write:held"]}},
    )
)


@pytest.mark.parametrize(
    ("client", "name", "sent", "passes"),
    [
        ("claude-code", "mcp__govsite__jira_add-note", {}, True),
        ("codex", "mcp__govsite__jira_add_note", {}, True),
        ("gemini", "mcp_govsite_jira.add-note", {}, True),
        ("gemini", f"mcp_govsite_{'a' * 18}...{'b' * 30}", {}, True),
        ("opencode", "govsite_govsite_check_approval", {}, True),
        ("cursor", "MCP:jira.add-note", {}, True),
        ("codex", "read_mcp_resource", {"server": "govsite"}, True),
        ("gemini", "read_mcp_resource", {"uri": "govsite:file:///a"}, True),
        ("codex", "mcp__govsite__pay", {}, False),
        ("codex", "mcp__govsite__shell", {}, False),
        ("codex", "mcp__other__jira_add_note", {}, False),
        ("opencode", "govsite_other_jira_add-note", {}, False),
        ("codex", "list_mcp_resources", {}, False),
        ("claude-code", "ReadMcpResourceTool", {"server": "govsite:other"}, False),
        ("gemini", "read_mcp_resource", {"uri": "other:govsite", "server": "govsite"}, False),
        ("example", "mcp__govsite__jira_add_note", {}, False),
    ],
)
def test_only_what_the_agent_has_at_the_gateway_passes(client, name, sent, passes):
    assert is_gateways(POLICY, "coder", client, name, sent) is passes
