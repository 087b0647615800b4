"""A stdio server that takes a token which each person pastes."""

import json

import pytest
from django.contrib.auth.models import Permission, User
from django.utils import timezone

from evals.replay.replayer import replay
from gateway.identity.keys import create_key
from gateway.models import Action, Server, ServerGrant, Tool
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.interventions import roll_back
from gateway.runtime.runs.task_runs import finish_run
from tests.registry.servers.personal.team import token_of
from tests.rig import databases, serving
from tests.rig.serving import eventually

pytestmark = pytest.mark.slow

LISTING = "sample-listing-token"


def test_every_send_for_a_call_carries_the_requesters_token_and_never_the_approvers(site, team):
    one, approver = team.join("dev-1"), team.join("dev-2", "approvers")
    agent = team.agent(one)
    agent.request("resources/read", {"uri": "page://1"})
    agent.request("prompts/get", {"name": "look"})
    site.vote(request := agent.call("put").approval, approver)
    assert agent.wait(request).text.endswith("done")
    finish_run(run := eventually(Action.objects.exclude(after="").first).run_id, actor="test")
    roll_back(run, approver, via="web")
    eventually(Action.objects.filter(undo_state="undone").exists)

    asked = [each["params"].get("name", "page") for each in team.calls()]
    assert asked == ["page", "look", "echo", "get", "echo", "get", "put", "get", "get", "put"]
    assert {each["token"] for each in team.calls()} == {token_of("dev-1")}
    assert LISTING in team.running()
    report = replay(current_policy())
    assert (report.differences, report.judged) == ([], 4)


def test_with_no_token_a_call_is_denied_with_a_link_before_anyone_is_asked_and_at_the_last_check(site, team):
    one, approver = team.join("dev-1", token=False), team.join("dev-2", "approvers")
    agent = team.agent(one)
    for caller, words in ((agent, "dev-1 has not connected"), (site.caller("coder"), "in nobody's name")):
        for tool in ("echo", "put"):
            denied = caller.call(tool)
            assert (denied.reason, words in denied.text) == ("not_connected", True)
            assert denied.text.endswith("/connections/git/")
        assert "/connections/git/" in caller.request("resources/read", {"uri": "page://1"})["error"]["message"]
    assert (team.calls(), Action.objects.count()) == ([], 0)

    team.paste(one, token_of("dev-1"))
    request = agent.call("put").approval
    earlier = len(team.calls())
    team.disconnect(one)
    site.vote(request, approver)
    assert "/connections/git/" in agent.wait(request).text
    assert (Action.objects.get().state, team.calls()[earlier:]) == ("refused", [])


def test_a_new_token_or_a_disconnect_holds_at_the_next_call_ends_the_process_and_is_logged(site, team):
    one, other = team.join("dev-1"), team.join("dev-2")
    agent = team.agent(one)
    for caller in (agent, team.agent(other)):
        caller.call("echo")
    team.paste(one, "Bearer sample-second-token\n")
    agent.call("echo")
    assert team.calls()[-1]["token"] == "sample-second-token"
    eventually(lambda: team.running() == {LISTING, "sample-second-token", token_of("dev-2")})
    team.disconnect(one)
    eventually(lambda: team.running() == {LISTING, token_of("dev-2")})
    assert agent.call("echo").reason == "not_connected"
    logged = [each["state"] for each in site.entries(kind="server") if each.get("person") == "dev-1"]
    assert logged == ["connected", "connected", "disconnected"]


def test_only_a_superuser_sets_the_password_of_someone_who_is_connected(site, team):
    connected, other = team.join("dev-1"), team.join("dev-2", token=False)
    desk, root = site.user("desk"), site.user("root", admin=True)
    User.objects.filter(id=desk.id).update(is_staff=True)
    desk.user_permissions.add(Permission.objects.get(codename="change_user"))
    typed = {"password1": "a-sample-passphrase", "password2": "a-sample-passphrase", "usable_password": "true"}

    def changes(admin, user):
        site.pages(admin).post(f"/admin/auth/user/{user.pk}/password/", typed)
        return User.objects.get(id=user.id).password != user.password

    assert [changes(desk, connected), changes(desk, other), changes(root, connected)] == [False, True, True]


def test_what_one_account_is_offered_changes_nothing_for_the_others(site, team, caplog):
    agents = {name: team.agent(team.join(name)) for name in ("narrow", "odd", "broken", "usual")}
    version = current_policy().version
    assert "does not offer the tool get with this person's" in agents["narrow"].call("get").text
    assert "another definition" in agents["odd"].call("get").text
    assert "The token [secret] is not valid" in agents["broken"].call("get").text
    assert [agents["narrow"].call("echo").text, agents["usual"].call("get").text] == ["done"] * 2
    assert (current_policy().version, Server.objects.get().fault) == (version, "")
    assert token_of("broken") not in caplog.text + json.dumps(site.entries())
    assert not Tool.objects.exclude(served=None, missing=False).exists()


def test_messages_are_bundled_only_with_the_same_persons(site, team):
    agents = {name: team.agent(team.join(name)) for name in ("dev-1", "dev-2")}
    for number, name in enumerate(("dev-1", "dev-2", "dev-1")):
        assert agents[name].call("send", to="owner", gives=f"News {number} from {name}.").reason == "queued"
    Action.objects.update(due_at=timezone.now())
    eventually(lambda: Action.objects.filter(state="done").count() == 3)
    sent = {each["token"]: each["params"]["arguments"]["text"] for each in team.calls()}
    counts = {name: [text.count(each) for each in agents] for name in agents for text in [sent[token_of(name)]]}
    assert counts == {"dev-1": [2, 0], "dev-2": [0, 1]}


@pytest.mark.parametrize("how", ["switched off", "renamed", "deleted"])
def test_a_token_ends_with_its_account_and_never_passes_with_its_name(site, team, how):
    one = team.join("dev-1")
    agent = team.agent(one)
    agent.call("echo")
    with governed_change("test"):
        account = User.objects.filter(pk=one.pk)
        changes = {"switched off": {"is_active": False}, "renamed": {"username": "dev-9"}}
        account.update(**changes[how]) if how in changes else account.delete()
    assert not ServerGrant.objects.exists()
    eventually(lambda: team.running() == {LISTING})
    if how != "switched off":
        heir = team.join("dev-1", token=False)
        assert team.agent(heir).call("echo").reason == "not_connected"
        team.paste(heir, "sample-token-of-the-heir")
    if how == "renamed":
        assert agent.call("echo").reason == "not_connected"
    assert len(team.calls()) == 1


def test_a_token_lasts_until_its_servers_address_changes_and_its_row_cannot_be_handed_on(site, team):
    one, other = team.join("dev-1"), team.join("dev-2", token=False)
    pages = site.pages(one)
    stale_form = pages.get("/connections/git/").context["form"].initial | {"token": "sample-late-token"}
    team.apply(timeout="30s", listing_token="sample-rotated")
    assert team.agent(one).call("echo").text == "done"

    ServerGrant.objects.update(user=other, person="dev-2")
    assert team.agent(other).call("echo").reason == "not_connected"
    ServerGrant.objects.update(user=one, person="dev-1")

    team.apply(env={"API_TOKEN": "<token>", "API_HOST": "other.example"})
    assert (team.agent(one).call("echo").reason, ServerGrant.objects.count()) == ("not_connected", 0)
    assert "its address has changed" in pages.post("/connections/git/", stale_form, follow=True).text
    team.paste(one, token_of("dev-1"))
    team.apply(env={"API_TOKEN": "<token>", "API_HOST": "third.example"})
    assert not ServerGrant.objects.exists()


def test_a_restored_backup_has_the_token_and_a_rotated_key_carries_it(site, team, template_database):
    key, _ = create_key("coder", actor="test", person=team.join("dev-1"))
    site.command("backup", backup := site.folder / "backup")
    (site.folder / "second").mkdir()
    with databases.copy_of(template_database, site.folder / "second"):
        site.command("restore", backup)
        rotated = site.command("keys", "rotate", key.id).strip()
        with serving.in_thread() as url:
            assert site.caller(key=rotated, url=url).call("echo").text == "done"
    assert [each["token"] for each in team.calls()] == [token_of("dev-1")]


def test_nobody_can_read_a_token_and_only_the_agents_people_see_the_server(site, team, caplog):
    one, admin = team.join("dev-1"), site.pages(site.user("admin", admin=True))
    assert team.agent(one).call("spill").text == "[secret]"
    path = f"/admin/gateway/server/{Server.objects.get().pk}/change/"
    shown = [admin.get(each, follow=True).text for each in (path, "/audit/", "/connections/git/")]
    assert "None of the agents that you may use" in shown[2]
    assert admin.post("/connections/git/", {"token": "sample-token"}).url == "/connections/"
    shown += [site.pages(one).get("/connections/git/").text, site.command("policy", "export"), caplog.text]
    shown += [json.dumps([site.entries(), *ServerGrant.objects.values()], default=str)]
    assert not [text for text in shown if token_of("dev-1") in text or LISTING in text]

    version = current_policy().version
    typed = {"name": "git", "active": "on", "timeout": "60s", "credentials": "", "url": "https://other.example/mcp"}
    form = admin.get(path).context["adminform"].form
    kept = {name: form[name].value() or "" for name in form.fields}
    assert admin.post(path, kept | typed).status_code == 302
    assert (current_policy().version, ServerGrant.objects.count()) == (version, 1)
