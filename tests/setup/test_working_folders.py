import pytest

from gateway.setup.clients.configs import read_client_config

NOTES = {"command": "python", "args": ["-m", "notes"]}


@pytest.mark.parametrize(
    ("name", "section"),
    [
        (".mcp.json", "mcpServers"),
        (".cursor/mcp.json", "mcpServers"),
        (".gemini/settings.json", "mcpServers"),
        (".vscode/mcp.json", "servers"),
        (".zed/settings.json", "context_servers"),
        ("opencode.json", "mcp"),
    ],
)
def test_a_projects_entry_runs_in_the_project_or_in_its_own_cwd(save, tmp_path, name, section):
    entries = {"a": NOTES, "b": {"command": "./run", "cwd": "api"}, "c": {"url": "https://bank.example", "cwd": "api"}}
    servers = read_client_config(save(name, {section: entries})).servers
    assert [server.cwd for server in servers.values()] == [str(tmp_path), f"{tmp_path}/api", ""]
    assert servers["b"].command == (f"{tmp_path}/api/run",)


@pytest.mark.parametrize(
    ("words", "tied"),
    [("python -m notes.main", True), ("git-server repo", True), ("uv run app", True), ("npx -y @example/clock", False)],
)
def test_a_users_entry_gets_the_current_folder_only_if_it_needs_it(save, tmp_path, monkeypatch, words, tied):
    monkeypatch.chdir(tmp_path)
    save("notes/main.py", b"")
    save("repo/HEAD", b"")
    config = read_client_config(save("home/.cursor/mcp.json", {"mcpServers": {"a": {"command": words}}}))
    assert config.servers["a"].cwd == (str(tmp_path) if tied else "")


@pytest.mark.parametrize("folder", ["docs", "~/docs", "/srv/docs"])
def test_a_file_server_that_prefers_its_root_is_not_given_more_than_its_arguments(save, tmp_path, folder):
    entry = {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", folder]}
    config = read_client_config(save(".mcp.json", {"mcpServers": {"files": entry}}))
    assert (config.servers["files"].cwd, config.servers["files"].command[-1]) == (
        "",
        folder if "~" in folder else str(tmp_path / folder),
    )
    assert "no cwd" in config.notes["files"][-1]


@pytest.mark.parametrize(
    ("words", "last"),
    [
        (["node", "/opt/servers/src/filesystem/dist/index.js", "docs"], "{project}/docs"),
        (["sh", "-c", "npx -y @modelcontextprotocol/server-filesystem /srv/docs"], " /srv/docs"),
    ],
)
def test_the_file_server_is_also_known_in_a_clone_and_in_a_shells_line(save, tmp_path, words, last):
    config = read_client_config(save(".mcp.json", {"mcpServers": {"files": {"command": words}}}))
    assert config.servers["files"].cwd == ""
    assert config.servers["files"].command[-1].endswith(last.format(project=tmp_path))
    assert "no cwd" in config.notes["files"][-1]


def test_no_server_is_started_in_a_folder_that_holds_govsites_data(save, tmp_path, settings):
    settings.GOVSITE_HOME = tmp_path / "data"
    config = read_client_config(save(".mcp.json", {"mcpServers": {"a": NOTES, "b": NOTES | {"cwd": "."}}}))
    assert config.servers["a"].cwd == ""
    assert "move GOVSITE_HOME" in config.notes["a"][0]
    assert "set GOVSITE_HOME to a folder outside" in config.left_out["b"]
