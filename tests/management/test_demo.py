import io
import json
import re
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils.html import strip_tags
from ruamel.yaml import YAML

from gateway.audit.stored import verify_log
from gateway.demo import installation
from gateway.demo.installation import install, policy_text
from gateway.demo.samples import send_samples
from gateway.identity.keys import revoke_key
from gateway.models import Action, Agent, Key
from gateway.refusals import Refused
from gateway.registry.changes import governed_change
from tests.rig.serving import free_port


@pytest.mark.slow
def test_the_samples_fill_the_pages_once_and_a_second_start_mends_only_what_is_broken(site):
    first = install(site.home)
    for agent, share in (("analyst", 3), ("notifier", 5), ("reporter", 6)):
        assert f"{share} of 8 tagged tracker" in site.command("tools", agent)
    assert (site.home / "secrets" / "demo.json").stat().st_mode & 0o777 == 0o600

    send_samples(site.serve(), first.keys)
    denials = {entry["reason"] for entry in site.entries(kind="call", verdict="deny")}
    assert denials == {
        *("missing_scope", "clearance", "invalid_arguments", "tool_inactive", "forbidden_scope"),
        *("bare_ask", "precondition_missing", "sdn_clear"),
    }
    # The first draft's preview finds no file yet.
    assert [entry["tool"] for entry in site.entries(kind="outcome") if entry["status"] != "done"] == ["read_page"]
    assert Counter(Action.objects.values_list("state", flat=True)) == {"done": 4, "waiting": 5, "bundled": 2}
    assert [entry["tool"] for entry in site.entries(kind="call") if entry.get("allowance")] == ["write_page"]
    change = Action.objects.get(agent="editor", state="waiting")
    page = site.pages(User.objects.get(username="approver")).get(f"/approvals/{change.approval_id}/").text
    assert {"15", "30"} <= set(re.findall(r"(\d+) minutes", strip_tags(page)))
    assert list(Action.objects.filter(run__state="awaiting_review").values_list("irreversible", flat=True)) == ["", ""]
    blocked = json.dumps(site.caller(key=first.keys["viewer"]).call("list_blocked_documents"))
    assert "PO-1002" in blocked
    assert not re.search("Example Supplier|TAX-EXAMPLE|ACCOUNT-EXAMPLE", blocked)

    before = site.entries()
    assert install(site.home) == first
    send_samples(site.url, first.keys)
    assert site.entries() == before

    revoke_key(Key.objects.get(agent__name="analyst").id, actor="test")
    with governed_change("test"):
        Agent.objects.filter(name="viewer").update(clearance=1)
        User.objects.filter(username="approver").update(password="", is_active=False)
    again = install(site.home)
    assert [agent for agent in first.keys if again.keys[agent] != first.keys[agent]] == ["analyst"]
    assert len(site.caller(key=again.keys["analyst"]).tools()) == 3
    assert User.objects.get(username="approver", is_active=True).check_password(again.passwords["approver"])
    assert Agent.objects.get(name="viewer").clearance == 1
    assert verify_log()


def test_any_path_is_filled_in_as_text():
    path = 'C:\\new "zoë" 🙂\n#: ${DEMO_STATE} \\1\x85'
    command = YAML(typ="safe").load(policy_text(path, path))["servers"]["tracker"]["command"]
    assert (command[0], command[-1]) == (path, f"{path}/tracker.sqlite3")


def test_it_will_not_touch_a_real_install(site):
    site.user("admin", admin=True)
    with pytest.raises(Refused, match="data that the demo did not make"):
        install(site.home)
    with pytest.raises(CommandError, match="already holds data"):
        site.command("demo", "--check")


def test_a_busy_port_is_a_clear_error_before_anything_is_set_up(site):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CommandError, match="--port") as refusal:
        site.command("demo", "--port", taken.getsockname()[1])
    assert refusal.value.returncode == 2
    assert site.entries() == []


def verdicts(printed):
    return [json.loads(line)["verdict"] for line in re.findall(r"^  transfer  (.*)", printed, re.MULTILINE)]


@pytest.mark.slow
def test_the_check_fails_once_the_precondition_is_removed(site, monkeypatch):
    policy = YAML(typ="safe").load(policy_text(sys.executable, site.folder))
    del policy["preconditions"]
    monkeypatch.setattr(installation, "policy_text", lambda python, state: json.dumps(policy))
    printed = io.StringIO()
    with pytest.raises(CommandError, match="the race was not denied") as failure:
        call_command("demo", "--check", stdout=printed)
    assert (failure.value.returncode, verdicts(printed.getvalue())) == (1, ["allow", "allow"])


@contextmanager
def running_demo(env):
    command = [sys.executable, "-m", "govsite", "demo", "--port", str(free_port())]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += (line := process.stdout.readline())
                assert line, process.stderr.read()
            yield printed
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]


@pytest.mark.slow
def test_the_command_prints_a_config_that_works_and_neither_it_nor_the_check_touches_other_data(site):
    with running_demo(site.env) as printed:
        config = json.loads(re.search(r'{"mcpServers".*', printed)[0])["mcpServers"]["govsite"]
        key = config["headers"]["Authorization"].removeprefix("Bearer ")
        reporter = site.caller(key=key, url=config["url"].removesuffix("/mcp"))
        assert "A fix for the rounding is in review." in reporter.call("read_issue", issue_id="ISSUE-5").text
        ledger = reporter.call("read_ledger")["structuredContent"]["agents"]
        check = site.run("demo", "--check")
        assert reporter.call("read_ledger")["structuredContent"]["agents"][-2] == ledger[-2]
    assert ledger[-2]["agent"] == "treasurer"
    assert (check.returncode, check.stderr) == (0, "")
    assert verdicts(check.stdout) == ["deny", "allow"]
    assert re.findall(r"^  (\S+) +[0-9a-f-]{24} ", printed, re.MULTILINE) == [
        "approver",
        "process-owner",
        "admin",
        "auditor",
    ]
    assert site.entries() == [] and not User.objects.exists()
