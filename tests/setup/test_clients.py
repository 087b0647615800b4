import pytest

from gateway.policy.written.specs import ServerSpec
from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.known import Client

URL = "https://bank.example/mcp"
LOCAL = {"command": "notes", "args": ["--port", "80"], "env": {"COUNTRY": "NO"}}
HEADERS = {"X-Team": "blue"}
REMOTE = {"url": URL, "headers": HEADERS}
CODEX = f"""\
model = "synthetic" # mine
[projects."/srv/app"]
trust_level = "trusted"
[mcp_servers.local]
command = 'notes'
args = [
  "--port", 80,
]
tool_timeout_sec = 90.0
[mcp_servers.local.env]
COUNTRY = "NO"
[mcp_servers."remote"]
url = "{URL}"
http_headers = {{ "X-Team" = "blue" }}
"""
OPENCODE = {
    "local": {"type": "local", "command": ["notes", "--port", "80"], "environment": LOCAL["env"], "timeout": 90_000},
    "remote": REMOTE | {"type": "remote", "enabled": True},
}
GEMINI = {"local": LOCAL | {"timeout": 90_000}, "remote": {"httpUrl": URL, "headers": HEADERS}}
OLD_ZED = {"command": {"path": "notes", "args": LOCAL["args"], "env": LOCAL["env"], "timeout": 90}, "settings": {}}
USUAL = {"local": LOCAL | {"timeout": 90_000}, "remote": REMOTE | {"type": "sse"}}


@pytest.mark.parametrize(
    ("client", "name", "document"),
    [
        ("codex", "home/.codex/config.toml", CODEX.encode()),
        ("codex", "copy.txt", CODEX.replace("\n", "\r\n").encode("utf-8-sig")),
        ("codex", "config.toml", CODEX.encode("utf-16")),
        ("gemini", "home/.gemini/settings.json", {"mcpServers": USUAL, "mcp": {"excluded": []}}),
        ("gemini", "copy.json", {"mcpServers": GEMINI}),
        ("opencode", "home/.config/opencode/opencode.jsonc", {"mcp": OPENCODE}),
        ("zed", "settings.json", {"context_servers": {"local": LOCAL | {"timeout": 90}, "remote": REMOTE}}),
        ("zed", "settings.json", {"context_servers": {"local": OLD_ZED, "remote": REMOTE, "more": {"settings": {}}}}),
        ("windsurf", "mcp_config.json", {"mcpServers": USUAL | {"remote": {"serverUrl": URL, "headers": HEADERS}}}),
        ("claude-code", "home/.claude.json", {"mcpServers": USUAL}),
        ("claude-desktop", "claude_desktop_config.json", {"mcpServers": USUAL}),
        ("cursor", "home/.cursor/mcp.json", {"mcpServers": USUAL}),
        ("vscode", "mcp.json", {"servers": USUAL}),
        ("other", "mcp.json", {"mcpServers": USUAL | {"local": LOCAL | {"timeout": 90}}}),
    ],
)
def test_each_clients_file_gives_the_same_servers(save, client, name, document):
    config = read_client_config(save(name, document))
    assert config.source.client == client
    assert config.servers == {
        "local": ServerSpec(command=["notes", "--port", "80"], env={"COUNTRY": "NO"}, timeout="90s"),
        "remote": ServerSpec(url=URL, headers=HEADERS),
    }


def test_codex_has_a_time_out_for_the_start(read):
    assert read(b"[mcp_servers.a]\ncommand = 'run'\nstartup_timeout_sec = 65").servers["a"].start_timeout == 65


def test_a_guessed_unit_and_an_unusable_time_out_are_reported(read):
    config = read({"a": LOCAL | {"timeout": 120}, "b": LOCAL | {"timeout": "soon"}})
    assert config.notes == {
        "a": ["its timeout of 120 is taken as 2m"],
        "b": ["its timeout is not imported, as it is not a number above 0"],
    }


def test_the_user_can_say_whose_file_it_is(read):
    config = read({"a": {"command": "run", "env": {"A": "$B"}}}, client=Client.GEMINI)
    assert config.servers["a"].env == {"A": "${B}"}
