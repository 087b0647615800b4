import json
import re

import pytest

from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused

URL = "https://bank.example/mcp"
FILES = {"command": "npx", "args": ["-y", "@example/files", "/srv/Zoë"], "env": {"COUNTRY": "NO"}}
SPEC = ServerSpec(command=["npx", "-y", "@example/files", "/srv/Zoë"], env={"COUNTRY": "NO"})
CLEAN = json.dumps({"mcpServers": {"café": FILES}}, indent=2, ensure_ascii=False)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("café", "cafe\u0301").encode(),
        ("// mine\n" + CLEAN.replace('"NO"', '"NO", /* Norway */')).encode(),
        json.dumps({"servers": {"café": FILES | {"type": "stdio"}}, "inputs": []}).encode(),
        json.dumps({"editor.tabSize": 4, "mcp": {"servers": {"café": FILES}}}).encode(),
        json.dumps({"mcpServers": {"café": FILES | {"autoApprove": [], "headers": None}}}).encode(),
        json.dumps(
            {"mcpServers": {"café": {"command": "npx -y @example/files '/srv/Zoë'", "env": FILES["env"]}}}
        ).encode(),
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved).servers == {"café": SPEC}


def test_numbers_and_booleans_stay_as_written(read):
    config = read(b'{"mcpServers": {"My Files": {"command": "run", "args": [1.10], "env": {"A": 80, "B": true}}}}')
    assert config.servers == {"My-Files": ServerSpec(command=["run", "1.10"], env={"A": "80", "B": "true"})}


def test_claude_code_gives_this_folders_servers_and_names_the_others(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    projects = {str(tmp_path): {"mcpServers": {"here": FILES}}, "/srv/other": {"mcpServers": {"there": FILES}}}
    config = read(json.dumps({"mcpServers": {"own": FILES}, "projects": projects}).encode())
    assert list(config.servers) == ["own", "here"]
    assert "/srv/other" in config.left_out["there"]


def test_placeholders_and_relative_paths_mean_what_they_meant_to_the_client(read, tmp_path, monkeypatch):
    monkeypatch.setenv("BANK_BASE", "https://bank.example")
    (tmp_path / "server.py").touch()
    (tmp_path / ".env").write_text("A='from file'\nB=overridden\n")
    arguments = ["server.py", "run", "${workspaceFolder}/a", "--dir=./b", "${SYNTHETIC_UNSET:-8080}", "${env:MY_TOKEN}"]
    local = {"command": "python", "args": arguments, "envFile": "${workspaceFolder}/.env", "env": {"B": "${env:B}"}}
    remote = {"url": "${BANK_BASE}/mcp", "headers": {"Authorization": "Bearer ${input:bank-token}"}}
    assert read({"local": local, "remote": remote}, ".vscode/mcp.json").servers == {
        "local": ServerSpec(
            command=[
                "python",
                f"{tmp_path}/server.py",
                "run",
                f"{tmp_path}/a",
                f"--dir={tmp_path}/b",
                "8080",
                "${MY_TOKEN}",
            ],
            env={"A": "from file", "B": "${B}"},
            cwd=str(tmp_path),
        ),
        "remote": ServerSpec(url=URL, headers={"Authorization": "Bearer ${BANK_TOKEN}"}),
    }


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "/usr/bin/govsite", "args": ["stdio"]}, "Govsite itself"),
        ({"command": "python", "args": ["-m", "govsite", "stdio"]}, "Govsite itself"),
        ({"url": URL, "headers": {"Authorization": f"Bearer gsk_{'0' * 64}"}}, "Govsite itself"),
        ({"url": URL, "headers": {"Authorization": "Bearer ${GOVSITE_KEY}"}}, "Govsite itself"),
        (FILES | {"disabled": True}, "disabled"),
        ({"type": "ws", "url": URL}, "Streamable HTTP"),
        ({"command": "run", "args": ["${command:pickFolder}"]}, "only the client can fill in"),
        ({"command": "run", "args": ["${workspaceFolder:gone}"]}, "where ${workspaceFolder:gone} is"),
        ({"type": "sse", "url": "${SYNTHETIC_UNSET}/sse"}, "Set SYNTHETIC_UNSET"),
        ({"url": URL, "headersHelper": "sign-in.sh"}, "signs in"),
    ],
)
def test_an_entry_that_cannot_be_taken_over_is_left_out_with_the_reason(read, entry, reason):
    config = read({"files": FILES, "other": entry})
    assert list(config.servers) == ["files"]
    assert reason in config.left_out["other"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: This is not valid JSON"),
        (CLEAN.replace('"npx",', '"npx"').encode(), "line 5: This is not valid JSON"),
        (CLEAN.encode("cp1252"), "line 3: This is not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[mcp_servers.a]\ncommand = run", "not valid TOML. Invalid value (at line 2"),
        pytest.param(b"[mcp_servers.a]\nargs = [" + b"9" * 5000 + b"]", "a number that is too long", id="long number"),
        pytest.param(b"[mcp_servers.a]\n" + b"a." * 1000 + b"a = 1", "nested too deeply", id="dotted keys"),
        ({"a": FILES | {"disabledTools": "put"}}, "server a: disabledTools must be a list"),
        (b"[]", 'no "mcpServers"'),
        (b'{"mcpServers": {"a": {}, "a": {}}}', "'a' twice"),
        ({}, "no server to put behind Govsite"),
        ({"a": "npx"}, "server a: An entry is an object"),
        ({"a": {}}, "server a: a server needs either a command or a url"),
        ({"a": {"command": "run", "args": "-y"}}, "server a: args:"),
        ({"a": {"command": "run\x00"}}, "server a: command:"),
        ({"a": {"url": "http://[bad"}}, "server a:"),
        ({"a": {"command": "run", "args": ["${SYNTHETIC_UNSET}"]}}, "Set SYNTHETIC_UNSET"),
        ({"a": {"command": "run", "args": ["${GOVSITE_HOME}"]}}, "own settings"),
        ({"a b": FILES, "a-b": FILES}, "too like another"),
    ],
)
def test_a_malformed_config_is_refused_with_its_cause(read, content, message):
    with pytest.raises(Refused, match=re.escape(message)):
        read(content)


def test_a_refusal_does_not_quote_a_secret(read):
    with pytest.raises(Refused) as refusal:
        read({"a": {"command": "run", "env": {"KEY": "synthetic-secret\x00"}}})
    assert "synthetic-secret" not in str(refusal.value)
