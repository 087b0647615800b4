import pytest

from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.known import Client

RUN = {"command": "run"}
TOOLS = ("get", "put", "put.all")
CLAUDE_SETTINGS, GEMINI_SETTINGS = ".claude/settings.local.json", "home/.gemini/settings.json"
GEMINI_RULES = b"""rule = [
  {mcpName = "store", toolName = ["put"], decision = "deny"},
  {toolName = "mcp_store_get", decision = "ask_user"},
  {toolName = "run_shell_command", decision = "deny"},
  {mcpName = "wiki", decision = "deny"},
]"""


@pytest.fixture
def read(save):
    def read(client, entry, top, others):
        for name, document in others.items():
            save(name, document)
        servers = {Client(client).section: {"store": RUN | entry, "wiki": RUN}}
        return read_client_config(save(".mcp.json", servers | top), client=Client(client))

    return read


@pytest.mark.parametrize(
    ("client", "entry", "top", "others", "reason"),
    [
        ("vscode", {"sandboxEnabled": True}, {}, {}, "sandboxEnabled"),
        ("codex", {"enabled": False}, {}, {}, "disabled"),
        ("codex", {}, {}, {".codex/config.toml": b"mcp_servers.store.enabled = false"}, "config.toml"),
        ("codex", {"experimental_environment": "remote"}, {}, {}, "another machine"),
        ("other", {"allowedDirectories": ["/srv"]}, {}, {}, "allowedDirectories"),
        ("gemini", {}, {"mcp": {"excluded": ["store"]}}, {}, "mcp.excluded"),
        ("gemini", {}, {}, {GEMINI_SETTINGS: {"mcp": {"allowed": ["wiki"]}}}, "mcp.allowed in"),
        ("gemini", {}, {}, {"home/.gemini/mcp-server-enablement.json": {"store": {"enabled": False}}}, "disabled in"),
        ("claude-code", {}, {"disabledMcpServers": ["store"]}, {}, "disabledMcpServers"),
        ("claude-code", {}, {}, {CLAUDE_SETTINGS: {"disabledMcpjsonServers": ["store"]}}, "settings.local.json"),
        ("claude-code", {}, {}, {CLAUDE_SETTINGS: {"deniedMcpServers": [{"serverName": "store"}]}}, "denied"),
        ("claude-code", {}, {}, {CLAUDE_SETTINGS: {"allowedMcpServers": [{"serverName": "wiki"}]}}, "allowed"),
    ],
)
def test_a_server_that_the_client_disables_or_confines_is_left_out(read, client, entry, top, others, reason):
    config = read(client, entry, top, others)
    assert list(config.servers) == ["wiki"]
    assert reason in config.left_out["store"]


@pytest.mark.parametrize("name", [".mcp.json", "home/.claude.json"])
def test_a_server_that_claude_code_disables_in_this_project_is_left_out(save, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    servers = {"mcpServers": {"store": RUN, "wiki": RUN}}
    projects = {str(tmp_path): {"disabledMcpServers": ["store"]}, "/srv/other": {"disabledMcpServers": ["wiki"]}}
    save(".mcp.json", servers)
    save("home/.claude.json", servers | {"projects": projects})
    assert list(read_client_config(tmp_path / name).servers) == ["wiki"]


def zed_profile(name, tools):
    return {"agent": {"profiles": {name: {"context_servers": {"store": {"tools": tools}}}}}}


@pytest.mark.parametrize(
    ("client", "entry", "top", "others", "off", "asked"),
    [
        ("other", {"alwaysAllow": ["put"], "autoApprove": ["put"], "tools": ["*"]}, {}, {}, "", ""),
        ("other", {"tools": ["get"]}, {}, {}, "put put.all", ""),
        ("windsurf", {"disabledTools": ["put"]}, {}, {}, "put", ""),
        ("gemini", {"includeTools": ["get(key)", "put"], "excludeTools": ["put"]}, {}, {}, "put put.all", ""),
        ("gemini", {"includeTools": []}, {}, {}, "get put put.all", ""),
        ("gemini", {"includeTools": ["p*"]}, {}, {}, "get put put.all", ""),
        ("gemini", {}, {"tools": {"exclude": ["mcp_store_put", "wiki__get"]}}, {}, "put", ""),
        ("codex", {"enabled_tools": ["get", "put"], "disabled_tools": ["put"]}, {}, {}, "put put.all", ""),
        ("codex", {"tools": {"get": {"approval_mode": "prompt"}, "put": {"enabled": False}}}, {}, {}, "put", "get"),
        ("codex", {"default_tools_approval_mode": "prompt"}, {}, {}, "", "get put put.all"),
        ("claude-code", {}, {}, {CLAUDE_SETTINGS: {"permissions": {"deny": ["mcp__store"]}}}, "get put put.all", ""),
        (
            "claude-code",
            {},
            {"permissions": {"deny": ["Bash(*)", "mcp__store__put_all", "mcp__wiki"]}},
            {},
            "put.all",
            "",
        ),
        ("claude-code", {}, {"permissions": {"ask": ["mcp__*__get"]}}, {}, "", "get"),
        ("codex", {}, {}, {"home/.codex/config.toml": b"mcp_servers.store.disabled_tools = ['put']"}, "put", ""),
        ("cursor", {}, {}, {".cursor/cli.json": {"permissions": {"deny": ["Mcp(store:put)"]}}}, "put", ""),
        ("gemini", {}, {}, {"home/.gemini/policies/mine.toml": GEMINI_RULES}, "put", "get"),
        ("opencode", {}, {"tools": {"store*": False, "store_get": True}}, {}, "put put.all", ""),
        ("opencode", {}, {"permission": {"*": "ask", "store_put": "deny", "store_get": "allow"}}, {}, "put", "put.all"),
        ("opencode", {}, {"agent": {"build": {"tools": {"store_put": False}}}}, {}, "put", ""),
        ("zed", {}, zed_profile("write", {"put": False}), {}, "put", ""),
        ("zed", {}, zed_profile("mine", {"get": True}), {}, "put put.all", ""),
        ("zed", {}, {"agent": {"tool_permissions": {"tools": {"mcp:store:put": {"default": "deny"}}}}}, {}, "put", ""),
    ],
)
def test_a_tool_that_the_client_hides_or_asks_about_is_restricted(read, client, entry, top, others, off, asked):
    restrictions = read(client, entry, top, others).restrictions["store"]
    for asks, expected in ((False, off), (True, asked)):
        covered = [tool for tool in TOOLS if any(r.covers(tool) for r in restrictions if r.asks == asks)]
        assert covered == expected.split()
