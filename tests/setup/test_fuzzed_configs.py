"""Any file gives servers that can be stored and shown, or a refusal. No server is started."""

import json

from gateway.policy.values import flaw
from gateway.refusals import Refused
from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.gateway_entries import entry_text, gateway_entries
from tests.rig.fuzzing import TIMES, Fuzzer

PIECES = ["${", "${env:A}", "{file:", "{file:token}", "{env:", "${input:", "${workspaceFolder:", ":-", "}", "$A", "~"]
PIECES += ["../", "/*", "*/", "//", '\\"', "\\u0000", "\\ud800", "[[", "]]", '"""', "Mcp(", "mcp__", "1e999", "["]
ARGUMENTS = ["-y", "@example/server-filesystem", "./data", "--dir=${workspaceFolder}/a", "${PORT:-80}"]
LOCAL = {"command": "npx", "args": ARGUMENTS, "env": {"TOKEN": "${env:A}", "N": 1}, "cwd": "sub", "timeout": 5000}
REMOTE = {"type": "http", "url": "https://bank.example:8443/mcp?key=${A}", "headers": {"X-Key": "${input:key}"}}
BOTH = {"files": LOCAL, "bank": REMOTE}
DOCUMENTS = {
    ".mcp.json": {
        "mcpServers": BOTH | {"line": {"command": "uv run 'a server.py'", "disabledTools": ["rm"]}},
        "permissions": {"deny": ["mcp__files__write*", "Mcp(bank:pay)"], "ask": ["mcp__bank"]},
        "deniedMcpServers": [{"serverUrl": "https://*.example/old"}, {"serverCommand": ["old"]}],
        "projects": {"/srv/other": {"mcpServers": {"there": LOCAL}}},
    },
    ".vscode/mcp.json": {
        "servers": BOTH | {"more": {"command": "${workspaceFolder:api}/run", "envFile": "${workspaceFolder}/.env"}},
        "inputs": [{"id": "key", "default": "sample"}],
    },
    "all.code-workspace": {"folders": [{"name": "api", "path": "sub"}], "settings": {"mcp": {"servers": BOTH}}},
    ".gemini/settings.json": {
        "mcpServers": {"files": LOCAL | {"includeTools": ["read(a)"]}, "bank": {"httpUrl": "https://$A.example"}},
        "mcp": {"allowed": ["files", "bank"]},
        "tools": {"exclude": ["mcp_files_write"]},
        "rule": [{"mcpName": "files", "toolName": ["rm"], "decision": "deny"}],
    },
    "opencode.json": {
        "mcp": {"files": {"type": "local", "command": ["npx", "./a"], "environment": {"TOKEN": "{file:token}"}}},
        "tools": {"files_*": False},
        "agent": {"build": {"permission": {"files_read": "allow", "files_rm": {"*": "ask"}}}},
    },
    ".zed/settings.json": {
        "context_servers": {"files": {"command": {"path": "npx", "args": ["a"], "env": {"A": "b"}}}},
        "agent": {
            "profiles": {"ask": {"context_servers": {"files": {"tools": {"rm": False}}}}},
            "tool_permissions": {"tools": {"mcp:files:write": {"default": "confirm"}}},
        },
    },
}
CODEX = """\
[mcp_servers.files]
command = "npx"  # mine
args = ["-y", "./data", 1.10, 8080]
env_vars = ["A", { name = "B" }]
tool_timeout_sec = 90
enabled_tools = ["read"]
tools.read.approval_mode = "prompt"
started = 2026-01-01

[mcp_servers.bank]
url = "https://bank.example/mcp"
bearer_token_env_var = "A"
env_http_headers = { X-Key = "A" }
"""


def test_any_config_gives_servers_or_a_refusal(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A", "sample")
    for name in ("token", ".env", "sub/a server.py"):
        save(name, b"TOKEN=sample")
    fuzzer = Fuzzer(PIECES)
    for _ in range(400 * TIMES):
        name = fuzzer.choice([*DOCUMENTS, ".codex/config.toml"])
        if name not in DOCUMENTS:
            text = fuzzer.text(CODEX)
        elif fuzzer.random() < 0.2:
            text = fuzzer.text(f"// mine\n{json.dumps(DOCUMENTS[name])}")
        else:
            text = json.dumps(fuzzer.value(DOCUMENTS[name]))
        path = save(name, data := fuzzer.bytes(text))
        with fuzzer.trying((name, data)):
            fuzzer.ends[_end_of(path)] += 1
        path.unlink()
    fuzzer.check("refused", "claude-code", "vscode", "gemini", "opencode", "zed", "codex")


def _end_of(path):
    try:
        config = read_client_config(path)
    except Refused:
        return "refused"
    stored = {name: spec.model_dump(mode="json") for name, spec in config.servers.items()}
    assert not flaw(stored, depth=9) and "\\u0000" not in json.dumps(stored).replace("\\\\", "")
    for restriction in (each for found in config.restrictions.values() for each in found):
        assert str(restriction) and restriction.covers("read") in (True, False)
    assert entry_text(config.source, gateway_entries(config.source.client, "http://localhost", "key", 600)["http"])
    return config.source.client
