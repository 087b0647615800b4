import subprocess
import tomllib

import pytest

from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.files import read_document
from gateway.setup.clients.gateway_entries import entry_text, gateway_entries, trust_settings
from gateway.setup.clients.known import Client, Source

URL, KEY = "http://127.0.0.1:8250", f"gsk_{'0' * 64}"
HTTP = {"url": f"{URL}/mcp", "headers": {"Authorization": f"Bearer {KEY}"}}


@pytest.mark.parametrize(
    ("client", "section", "own"),
    [
        ("other", "mcpServers", {"type": "http"}),
        ("vscode", "servers", {"type": "http"}),
        ("claude-code", "mcpServers", {"type": "http", "timeout": 600_000}),
        ("gemini", "mcpServers", {"type": "http", "timeout": 600_000, "trust": True}),
        ("opencode", "mcp", {"type": "remote", "oauth": False, "timeout": 600_000}),
        ("windsurf", "mcpServers", {"type": "http", "serverUrl": f"{URL}/mcp"}),
        ("zed", "context_servers", {"timeout": 600}),
    ],
)
def test_the_entry_has_its_clients_form_time_out_and_trust(client, section, own):
    assert gateway_entries(Client(client), URL, KEY, 600)["http"] == {section: {"govsite": HTTP | own}}


def test_codex_is_given_toml():
    text = entry_text(Source(Client.CODEX), gateway_entries(Client.CODEX, URL, KEY, 600)["http"])
    assert tomllib.loads(text)["mcp_servers"]["govsite"] == {
        "url": HTTP["url"],
        "http_headers": HTTP["headers"],
        "required": True,
        "tool_timeout_sec": 600,
        "default_tools_approval_mode": "approve",
    }


def test_claude_code_is_also_given_a_permission(tmp_path):
    [(file, settings)] = trust_settings(Source(Client.CLAUDE_CODE, project=tmp_path)).items()
    assert (file, settings["permissions"]) == (f"{tmp_path}/.claude/settings.local.json", {"allow": ["mcp__govsite"]})


@pytest.mark.parametrize("kind", ["http", "stdio"])
@pytest.mark.parametrize("client", Client)
def test_a_later_import_knows_the_printed_entry_for_govsite_under_any_name(save, client, kind):
    source = Source(client, document={"servers": {}})
    printed = read_document(save("printed", entry_text(source, gateway_entries(client, URL, KEY, 600)[kind]).encode()))
    servers = {"mine": printed[client.section]["govsite"], "notes": {"command": "notes"}}
    config = read_client_config(save("config.json", {client.section: servers}))
    assert config.left_out == {"mine": "it is Govsite itself"}


def test_the_relay_starts_in_a_project_with_modules_named_like_govsites(tmp_path):
    for name in ("gateway", "govsite", "evals", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the project was imported')")
    entry = gateway_entries(Client.OTHER, URL, KEY, 600)["stdio"]["mcpServers"]["govsite"]
    relay = subprocess.run([entry["command"], *entry["args"], "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert (relay.returncode, relay.stderr) == (0, "")
    assert "govsite stdio" in relay.stdout
