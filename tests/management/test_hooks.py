"""`govsite hooks add`."""

import json
import re
import subprocess

import pytest
from django.conf import settings
from django.core.management import CommandError

from gateway.models import Rule, Tool
from gateway.registry.applying import check_file
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from tests.rig.hooks import Asker
from tests.rig.programs import CHECKOUT, program

LS = {"command": "ls"}


def add(site, client="opencode", agent="coder", folder=Asker.CWD):
    return json.loads(site.command("hooks", "add", client, "--agent", agent, "--folder", folder, "--json"))


def test_each_agent_and_client_gets_its_own_folders_and_an_admins_changes_stay(site):
    first = Asker(site, key=add(site)["key"], client="opencode")
    with governed_change("test"):
        Tool.objects.filter(name="coder_skill").delete()
        Rule.objects.filter(name="coder_opencode_ask_after_the_web").update(active=False)
    before = current_policy().snapshot
    add(site)
    assert current_policy().snapshot.model_dump(exclude={"keys"}) == before.model_dump(exclude={"keys"})
    add(site, folder="/srv/second")
    add(site, "cursor", folder="/srv/third")
    other = Asker(site, key=add(site, agent="Coder", folder="/srv/other")["key"], client="opencode")
    folders = (Asker.CWD, "/srv/second", "/srv/third", "/srv/other")
    assert [first.ask("bash", LS, cwd=each, wait_seconds=0)["allow"] for each in folders] == [True, True, False, False]
    assert [other.ask("bash", LS, cwd=each, wait_seconds=0)["allow"] for each in folders] == [False, False, False, True]
    snapshot = current_policy().snapshot
    assert [name for name, rule in snapshot.rules.items() if rule.agents == ("coder",) and rule.active] == []
    assert (snapshot.agents["coder"].autonomy, snapshot.agents["coder"].hold) == ("propose", 240)

    exported = site.folder / "exported.yaml"
    exported.write_text(site.command("policy", "export"))
    assert check_file(exported)[1] == []
    site.command("policy", "apply", exported)
    assert current_policy().snapshot == snapshot and not drift()


def test_after_an_old_file_has_switched_them_off_it_adds_the_tools_with_all_of_their_rules(site):
    for _ in range(2):
        site.apply()
        add(site, agent="writer")
    assert Rule.objects.filter(active=True).count() == Rule.objects.filter(active=False).count() == 6


def test_it_refuses_rather_than_loosen_an_agent(site):
    agents = {"low": {"autonomy": "propose", "clearance": 2}, "off": {"active": False}, "free": {"autonomy": "act"}}
    site.apply(agents=agents, rules=[{"name": "anything", "then": "allow"}])
    version = current_policy().version
    for agent, folder, why in [
        ("reader", Asker.CWD, "has the autonomy read_only"),
        ("low", Asker.CWD, "has clearance 2"),
        ("off", Asker.CWD, "is switched off"),
        ("free", Asker.CWD, "The rule anything would let free"),
        ("no name", Asker.CWD, "is not a name"),
        ("writer", "/home/dev", "holds more than a project"),
        ("writer", settings.GOVSITE_HOME / "sub", "data folder"),
    ]:
        with pytest.raises(CommandError, match=why):
            add(site, agent=agent, folder=folder)
    assert current_policy().version == version


def test_a_fetched_page_makes_a_later_mcp_write_ask_and_a_new_allowance_still_works(site):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "puts", "tools": ["put"], "then": "allow"}])
    approver, added = site.user("approver-1", "approvers"), add(site, "gemini", "writer")
    assert any("Applying policy.yaml again" in note for note in added["notes"])
    asker, caller = Asker(site, key=added["key"], client="gemini"), site.caller(key=added["key"])

    def put(value):
        assert asker.ask("mcp_govsite_put", {})["allow"]
        caller.call("put", key="a", value=value)
        return site.entries(kind="call")[-1]

    assert put(1)["verdict"] == "allow"
    page = {"prompt": "Read https://example.com"}
    site.vote(asker.ask("web_fetch", page)["approval"], approver)
    assert asker.ask("web_fetch", page)["allow"]
    asked = put(2)
    assert (asked["verdict"], asked["rule"]) == ("ask", "writer_gemini_ask_after_the_web")
    assert len(site.received()) == 1

    terms = ["--tools", "writer_replace", "--for", "1h", "--run", asked["run"], "--as", "approver-1"]
    site.command("allowances", "add", "writer", *terms)
    # Given just a name, Gemini CLI would look for that file all over the project.
    edit = asker.ask("replace", {"file_path": "config"}, takes_edits=True)
    assert (edit["reason"], edit["arguments"]) == ("allowance", {"file_path": f"{Asker.CWD}/config"})

    assert not asker.ask("mcp_other_put", {})["allow"]
    assert not Tool.objects.get(remote_name="mcp_other_put").active


@pytest.mark.slow
def test_the_manuals_example_asks_and_reports(site):
    section = (CHECKOUT / "docs/hooks.md").read_text().partition("## Any program")[2]
    policy, commands = (re.search(f"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("yaml", "sh"))
    (site.folder / "policy.yaml").write_text(policy)
    site.command("policy", "apply", site.folder / "policy.yaml")
    env = {"PATH": program("curl").rpartition("/")[0], "GOVSITE_URL": site.serve(), "GOVSITE_KEY": site.key("builder")}
    printed = subprocess.run(["/bin/sh", "-ec", commands], env=env, capture_output=True, text=True, check=True).stdout
    assert re.findall(r'"(allow|recorded)": ?true', printed) == ["allow", "recorded"]


def test_the_key_of_a_new_agent_can_be_in_a_persons_name(site):
    site.user("dev-1", "approvers"), site.user("dev-2")
    command = ("hooks", "add", "opencode", "--agent", "coder", "--folder", Asker.CWD, "--person")
    with pytest.raises(CommandError, match="none of the groups that may use coder"):
        site.command(*command, "dev-2")
    site.command(*command, "dev-1")
    assert [key.person for key in current_policy().snapshot.keys.values()] == ["dev-1"]
