"""A person's own page, and what others cannot learn of it."""

import html
import json
import re
import tomllib

import pytest

from gateway.audit.tail import Event
from gateway.identity.own_keys import keys_of
from gateway.models import AuditEntry, Key, Run
from gateway.policy.controls.allowances import Terms
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.allowances import give
from gateway.web.live_updates import concerns
from gateway.web.roles import viewer_of
from tests.oauth.apps import App


@pytest.fixture
def user(site):
    site.apply(tools={"remove": {"allowances": "1h"}}, agents={"writer": {"used_by": ["staff"]}})
    return site.user("dev-1", "staff")


def shown(answer, element):
    return html.unescape(re.search(rf'id="{element}">(.*?)</pre>', answer.text, re.DOTALL)[1])


def test_a_key_is_made_once_shown_once_and_only_for_oneself(site, user):
    pages, other = site.pages(user), site.pages(site.user("dev-2", "staff"))
    first = pages.get("/", follow=True)
    assert (first.redirect_chain, "Start here" in first.text) == ([("/home/", 302)], True)
    form = {"agent": "writer", "client": "vscode", "once": re.findall(r'"once" value="(\w+)', first.text)[-1]}
    for bad in ({"agent": "reader"}, {"label": "x" * 101}, {"label": "\0"}, {"client": "none"}):
        assert pages.post("/home/keys/", form | bad).status_code == 400

    made = pages.post("/home/keys/", sent := form | {"launcher": "on", "person": "dev-2"})
    secret, again = shown(made, "secret"), pages.post("/home/keys/", sent, follow=True)
    entry = json.loads(shown(made, "entry"))["servers"]["govsite"]
    assert (entry["url"], entry["headers"]) == ("http://localhost/mcp", {"Authorization": f"Bearer {secret}"})
    assert "no-store" in made["Cache-Control"]
    (key,) = Key.objects.all()
    assert (key.person, key.launcher) == ("dev-1", False)
    assert (f"already made {key.id}" in again.text, secret in again.text) == (True, False)
    # The same form is no way to tell whether someone else has sent it.
    assert (
        "govsite" in tomllib.loads(shown(other.post("/home/keys/", form | {"client": "codex"}), "entry"))["mcp_servers"]
    )

    for sender, key_id in ((other, key.id), (other, "key_none"), (pages, "\0")):
        assert "You have no such key" in sender.post("/home/keys/revoke/", {"key": key_id}, follow=True).text
    assert keys_of(current_policy(), user) == [key]
    pages.post("/home/keys/revoke/", {"key": key.id})
    assert keys_of(current_policy(), user) == []


def test_a_person_sees_what_is_in_their_name_and_nobody_else_does(site, user):
    approver, colleague = site.user("approver-1", "approvers"), site.user("dev-2", "staff")
    agent, pages = site.caller(key=site.key("writer", person=user, label="<b>laptop")), site.pages(user)
    App(site).code(user)
    agent.call("echo", text="hello")
    approval = agent.call("put", key="private words", value="1").approval
    terms = Terms(agent="writer", tools=("remove",), seconds=600, person="dev-1")
    allowance = give(terms, approver, shown={}, via="cli").allowance.id
    run = Run.objects.get()
    marks = [approval, "private words", allowance, run.key, run.id, "&lt;b&gt;laptop", "Example app", "<code>echo"]
    home = pages.get("/home/").text
    assert [mark for mark in marks if mark not in home] == []
    own = [f"/approvals/{approval}/", f"/allowances/{allowance}/", f"/runs/{run.id}/"]
    assert [pages.get(path).status_code for path in own] == [200] * 3
    assert pages.post(own[0], {"decision": "reject", "ballot": "0" * 64}).status_code == 403
    assert pages.post(f"{own[2]}end/").status_code == 403
    events = [Event(*row) for row in AuditEntry.objects.values_list(*Event._fields)]
    assert concerns(viewer_of(user), events)

    def sees_nothing(other):
        theirs = site.pages(other)
        lists = ["/home/", "/approvals/", "/approvals/?show=history", "/allowances/", "/runs/"]
        text = "".join(theirs.get(path).text for path in lists)
        assert [mark for mark in marks if mark in text] == []
        assert {send(path).status_code for path in own for send in (theirs.get, theirs.post)} <= {404, 405}
        assert not concerns(viewer_of(other), events)

    sees_nothing(colleague)
    user.delete()
    sees_nothing(site.user("dev-1", "staff"))
