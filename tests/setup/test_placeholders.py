import pytest

from gateway.setup.clients.configs import read_client_config
from gateway.setup.clients.known import Client

URL = "https://bank.example/mcp"


@pytest.mark.parametrize(
    ("client", "written", "argument", "variable", "reported"),
    [
        ("gemini", "$REGION/a", "north/a", "${REGION}/a", False),
        ("gemini", "${SYNTHETIC_UNSET:-south}", "south", "south", False),
        ("gemini", "$SYNTHETIC_UNSET", "$SYNTHETIC_UNSET", "${SYNTHETIC_UNSET}", True),
        ("gemini", "$MY_TOKEN", "${MY_TOKEN}", "${MY_TOKEN}", False),
        ("claude-code", "$REGION", "$REGION", "$REGION", True),
        ("claude-code", "~/notes", "~/notes", "~/notes", True),
        ("claude-code", "pa$$WORD", "pa$$WORD", "pa$$WORD", False),
        ("opencode", "{env:REGION}", "north", "${REGION}", False),
        ("opencode", "{file:region.txt}", "east", "east", False),
        ("windsurf", "${env:REGION}-${file:region.txt}", "north-east", "${REGION}-east", False),
        ("codex", "${REGION}", "${REGION}", "${REGION}", True),
        ("zed", "$REGION", "$REGION", "$REGION", True),
    ],
)
def test_a_placeholder_is_expanded_as_its_client_would_or_reported(
    save, monkeypatch, client, written, argument, variable, reported
):
    monkeypatch.setenv("REGION", "north")
    save("region.txt", b"east\r\n")
    entry, client = {"command": "run", "args": [written], "env": {"A": written}}, Client(client)
    config = read_client_config(save("config.json", {client.section: {"a": entry}}), client=client)
    assert (config.servers["a"].command, config.servers["a"].env) == (("run", argument), {"A": variable})
    assert bool(config.notes["a"]) == reported


def test_vs_code_has_named_folders_defaults_for_inputs_and_a_tilde(save, tmp_path):
    save("all.code-workspace", {"folders": [{"path": "web"}, {"name": "Back end", "path": "api"}]})
    arguments = ["${workspaceFolder:web}/a", "${workspaceFolder:Back end}", "${input:synthetic-port}", "~/notes"]
    entry = {"command": "~/bin/x", "args": arguments, "env": {"KEY": "${input:synthetic-key}"}}
    inputs = [{"id": "synthetic-port", "default": "8080"}, {"id": "synthetic-key", "password": True}]
    config = read_client_config(save("web/.vscode/mcp.json", {"servers": {"a": entry}, "inputs": inputs}))
    home = tmp_path / "home"
    assert config.servers["a"].command == (
        f"{home}/bin/x",
        f"{tmp_path}/web/a",
        f"{tmp_path}/api",
        "8080",
        f"{home}/notes",
    )
    assert config.notes["a"] == [
        "${input:synthetic-key} is read from SYNTHETIC_KEY, so set that where the gateway runs"
    ]


def test_codex_passes_on_the_variables_that_it_names_and_are_set(save, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    local = {"command": "run", "env_vars": [{"name": "REGION"}, "SYNTHETIC_UNSET"]}
    remote = {"url": URL, "bearer_token_env_var": "BANK_TOKEN", "env_http_headers": {"X-Region": "REGION"}}
    config = read_client_config(save("config.json", {"mcp_servers": {"local": local, "remote": remote}}))
    assert config.servers["local"].env == {"REGION": "${REGION}"}
    assert config.notes["local"] == ["SYNTHETIC_UNSET is not set, so it is not passed on"]
    assert config.servers["remote"].headers == {"X-Region": "${REGION}", "Authorization": "Bearer ${BANK_TOKEN}"}
