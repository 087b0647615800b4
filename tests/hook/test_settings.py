"""The printed settings, run as each client runs them. The real clients are in tests/agents."""

import json
import subprocess
import tomllib

import pytest

from gateway.hook.command import ADAPTERS, MARGIN_SECONDS
from gateway.setup.hook_settings import CLIENTS, form, settings_for
from tests.hook.rig import before
from tests.rig.programs import node, program

# Stands in for OpenCode, and ends as a hook does that blocks.
PLUGIN_HOST = """
const hooks = await Govsite({ directory: "/srv/project" })
await hooks["tool.execute.before"]({ tool: "bash", callID: "1" }, { args: {} }).catch((error) => {
  console.error(error.message)
  process.exit(2)
})
"""
WRAPPED = ["gemini", "cursor", "opencode"]


def run(client, **options):
    main = next(iter(settings_for(client, hold=0, **options).files.values()))
    if client == "opencode":
        command = [node(), "--input-type=module", "-e", main + PLUGIN_HOST]
    else:
        [entry] = main["hooks"][ADAPTERS[client].BEFORE]
        command = [program("bash"), "-c", entry.get("hooks", [entry])[0]["command"]]
    return subprocess.run(command, input=before(client), capture_output=True, timeout=30)


def script(folder, text):
    (path := folder / """it's a "govsite" $x""").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_every_client_with_an_adapter_has_settings():
    assert set(CLIENTS) == set(ADAPTERS)


@pytest.mark.parametrize("managed", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_settings_parse_outlast_the_hold_and_leave_the_clients_checks_on(client, managed):
    texts = settings_for(client, url="https://gateway.example/é", hold=1000, managed=managed).texts
    for path, text in texts.items():
        assert path.startswith("/etc/" if managed else "~/")
        {"json": json.loads, "toml": tomllib.loads, "js": str}[path.rpartition(".")[2]](text)
    whole, limit = "".join(texts.values()), 1000 + MARGIN_SECONDS + (5 if client == "opencode" else 10)
    assert str(limit) in whole and "skip-prompts" not in whole and "[[rule]]" not in whole


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_the_command_asks_with_the_key_file_whatever_the_project_holds(gateway, client, tmp_path, monkeypatch):
    (key := tmp_path / f".config/govsite/{client}.key").parent.mkdir(parents=True)
    key.write_text("from-the-file")
    (tmp_path / "govsite.py").touch()
    monkeypatch.chdir(tmp_path)
    for name, value in {"HOME": tmp_path, "PYTHONPATH": tmp_path, "GOVSITE_URL": "elsewhere"}.items():
        monkeypatch.setenv(name, str(value))
    done = run(client, url=gateway.url)
    allowed = b'{"permission": "allow"}' if client == "cursor" else b""
    assert (done.returncode, done.stdout, done.stderr) == (0, allowed, b"")
    gateway.says({"allow": False, "message": "Not now."})
    done = run(client, url=gateway.url)
    assert b"Not now." in (done.stderr if client == "opencode" else done.stdout)
    assert [request.headers["Authorization"] for request in gateway.requests] == ["Bearer from-the-file"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("client", WRAPPED)
def test_a_wrapper_blocks_unless_the_program_succeeds(client, tmp_path):
    texts = ["exit 0", "exit 1", "kill -9 $$"]
    statuses = [run(client, url="", program=script(tmp_path, text)).returncode for text in texts]
    assert [*statuses, run(client, url="", program=str(tmp_path / "missing")).returncode] == [0, 2, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("client", ["gemini", "opencode"])
def test_a_wrapper_ends_a_program_that_is_stuck_and_says_so(client, tmp_path, monkeypatch):
    monkeypatch.setattr(form.Hook, "stuck_after", 1)
    done = run(client, url="", program=script(tmp_path, "trap '' TERM; exec sleep 50"))
    assert done.returncode == 2 and b"Nothing ran" in done.stderr
