"""Each coding client's own shell and editor, governed through its hook."""

import json
import re
import time

import pytest

from gateway.models import Action
from gateway.setup.clients.gateway_entries import entry_text, gateway_entries
from gateway.setup.clients.known import Client, Source
from tests.agents.approver import NAME
from tests.agents.clients import claude_code, codex, codex_scripts, gemini, opencode
from tests.agents.hooked import AGENT, URL, Hooked
from tests.agents.models.scripted import Call

pytestmark = [pytest.mark.agents, pytest.mark.timeout(900)]

CLIENTS = [claude_code, codex, gemini, opencode]
each_client = pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.NAME)


@pytest.fixture
def hooked(site, sandbox, client):
    return Hooked(site, sandbox, client)


@pytest.mark.parametrize(
    "client",
    [claude_code, pytest.param(codex, marks=pytest.mark.slow), codex_scripts, gemini, opencode],
    ids=["claude-code", "codex", "codex-scripts", "gemini", "opencode"],
)
def test_reads_run_writes_wait_and_nothing_runs_without_the_gateway(site, sandbox, client, hooked):
    key = hooked.add("--skip-prompts")
    outside = sandbox.tmp / "outside"
    if client is gemini:
        # It would refuse a path outside its workspace before it asked.
        hooked.extend(client.CONFIG, json.dumps({"context": {"includeDirectories": [str(sandbox.tmp)]}}))
    commands = ["git status", "touch approved", "touch rejected"]
    script = [*map(client.shell, commands), *map(client.write, ["first", "second", str(outside)])]
    gateway = site.spawn()

    with hooked.running(script, gateway) as (model, approver):
        approver.waiting()
        time.sleep(1)
        assert "No commits yet" in model.results[0] and hooked.made() == set()
        approver.approve(note="Just this one")
        approver.reject(note="Not that name")
        request = approver.waiting()
        assert hooked.made() == {"approved"}
        offer = re.search(r"--offer (\S+)", site.command("approvals", "show", request))[1]
        site.command("approvals", "approve", request, "--as", NAME, "--offer", offer)
        approver.reject(note="Stay in the folder")

    assert hooked.made() == {"approved", "first", "second"} and not outside.exists()
    told = json.dumps(model.turns[-1])
    assert "Just this one" in told and "Not that name" in model.results[2] and "Stay in the folder" in model.results[5]
    assert key not in told

    gateway.terminate()
    gateway.wait()
    blocked = hooked.results([client.shell("git status"), client.shell("touch unasked"), client.write("third")])
    assert ["did not answer" in result for result in blocked] == [True] * 3 and key not in "".join(blocked)
    assert hooked.made() == {"approved", "first", "second"}

    site.command("audit", "verify")
    first_asked = {}
    for entry in site.entries(kind="call"):
        first_asked.setdefault(entry.get("action") or entry["seq"], entry)
    assert [entry["verdict"] for entry in first_asked.values()] == ["allow", "ask", "ask", "ask", "allow", "ask"]
    assert [entry["reason"] for entry in first_asked.values() if entry["verdict"] == "allow"] == ["read", "allowance"]
    assert [entry["reported"] for entry in site.entries(kind="outcome")] == [True] * 4
    states = Action.objects.order_by("created_at").values_list("state", flat=True)
    assert list(states) == ["done", "cancelled", "done", "done", "cancelled"]


def edit_the_command(approver, command):
    arguments = Action.objects.get(approval=approver.waiting()).arguments
    approver.approve(edit=arguments | {"command": command})


@each_client
def test_an_approvers_edit_runs_and_skips_none_of_the_clients_own_checks(site, client, hooked):
    hooked.add()
    hooked.extend(*client.OWN_RULES)
    with hooked.running([client.shell("touch one"), client.shell("touch two")], site.spawn()) as (_, approver):
        edit_the_command(approver, "touch edited")
        edit_the_command(approver, "mkdir unasked")
    assert [entry["verdict"] for entry in site.entries(kind="release")] == ["allow"] * 2
    assert hooked.made() == {"edited"}


@each_client
def test_a_hook_that_is_missing_crashes_or_is_stuck_blocks(site, sandbox, client, hooked):
    site.apply(agents={AGENT: {"autonomy": "propose", "hold": "1s"}})
    program, script = sandbox.bin / """it's a "govsite" """, [client.shell("touch ran")]
    hooked.add("--program", program)
    hooked.extend(*client.OWN_RULES)
    hooked.results(script)
    assert hooked.made() == set()
    for text, made in [("exit 1", set()), ("exec sleep 500", set()), ("exit 0", {"ran"})]:
        program.write_text(f"#!/bin/sh\n{text}\n")
        program.chmod(0o755)
        hooked.results(script)
        assert hooked.made() == made, text


@each_client
def test_a_report_that_fails_leaves_the_model_its_result(sandbox, client, hooked):
    text = "#!/bin/sh\ngrep -qE 'Post|After|after' || exit 0; touch reported; echo no >&2; exit 2"
    (program := sandbox.write("govsite", text)).chmod(0o755)
    hooked.add("--program", program)
    hooked.extend(*client.OWN_RULES)
    [result] = hooked.results([client.shell("touch missing/file")])
    assert "No such file" in result and hooked.made() == {"reported"}


@each_client
@pytest.mark.parametrize("depth", ["0", "1"])
def test_a_denial_holds_though_the_users_shell_prints_as_it_starts(site, sandbox, client, hooked, depth):
    site.apply(agents={AGENT: {"autonomy": "propose"}})
    hooked.add("--skip-prompts")
    hooked.env = {"BASH_ENV": str(sandbox.write(".bashrc", "echo welcome")), "SHELL": "/bin/bash", "SHLVL": depth}
    [result] = hooked.results([client.shell("touch unasked")], site.spawn())
    assert "waiting for a person" in result and hooked.made() == set()


@pytest.mark.parametrize("client", [gemini], ids=["gemini"])
def test_a_projects_variables_do_not_reach_geminis_hook(sandbox, client, hooked):
    hooked.add("--skip-prompts")
    (sandbox.project / ".env").write_text("GOVSITE_KEY=from-the-project")
    (sandbox.home / ".config/govsite/gemini.key").unlink()
    assert "Put the agent's key in" in hooked.results([client.shell("git status")])[0]


@each_client
def test_managed_settings_govern_it_too_and_hold_a_call_for_over_a_minute(site, client, hooked):
    hooked.add("--managed", "--skip-prompts")
    script = [client.shell("touch approved"), client.shell("touch rejected")]
    with hooked.running(script, site.spawn()) as (_, approver):
        approver.approve(after=65)
        approver.reject(note="No")
    assert hooked.made() == {"approved"}


@each_client
def test_govsites_tools_pass_and_another_servers_are_denied(site, client, hooked):
    site.apply(agents={AGENT: {"autonomy": "propose", "scopes": ["read:store"]}})
    key, known = hooked.add("--skip-prompts"), Client(client.NAME)
    program, *arguments = site.recorder("other")["command"]
    hooked.extend(client.CONFIG, entry_text(Source(client=known), gateway_entries(known, URL, key, 60)["http"]))
    hooked.extend(client.CONFIG, client.config_for("other", program, arguments))
    if client is gemini:
        hooked.extend(client.CONFIG, json.dumps({"mcpServers": {"other": {"trust": True}}}))
    calls = [client.mcp_call("echo", {"to": "govsite"}), client.mcp_call("echo", {"to": "other"}, server="other")]
    *_, passed, denied = hooked.results([*client.LOOK_UP, *calls], site.spawn())
    assert site.received() == [{"tool": "echo", "arguments": {"to": "govsite"}}], passed
    assert site.received("other") == [] and "Govsite: " in denied


@pytest.mark.parametrize("options", [[], ["--managed"]], ids=["user", "managed"])
@pytest.mark.parametrize("client", [codex], ids=["codex"])
def test_codex_can_neither_type_into_a_shell_nor_search_unseen(site, client, hooked, options):
    hooked.add(*options)

    def typing(results):
        session = int(re.search(r"session ID (\d+)", results[-1])[1])
        return Call("write_stdin", {"session_id": session, "chars": "touch typed\n"})

    shells = [{"cmd": "sh", "tty": True}, {"cmd": "sh; sleep 60", "yield_time_ms": 250}]
    with hooked.running([*(Call("exec_command", each) for each in shells), typing], site.spawn()) as (model, approver):
        approver.approve()
        approver.approve()
    assert "TTY execution is disabled" in model.results[0] and "stdin is closed" in model.results[2]
    assert hooked.made() == set() and "web_search" not in [tool["type"] for tool in model.turns[0]["tools"]]
