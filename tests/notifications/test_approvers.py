"""Who hears of a request, and what they are told."""

import json
import re

from gateway.models import Action, Approval
from gateway.registry.changes import governed_change
from gateway.runtime.approvals.edits import edit
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from tests.notifications.office import ADDRESS
from tests.oauth.apps import App

PUT = "Govsite: writer asks to use put"
REMOVE = "Govsite: writer asks to use remove"


def test_a_request_is_announced_once_to_those_who_can_decide_it(site, writer, office, mailbox):
    ada, ben, _ = (office.person(name, "approvers") for name in ("ada", "ben", "cy"))
    office.person("olga", "owners"), office.person("root", admin=True), site.user("no-address", "approvers")
    writer.call("put", key="from before", value="1")
    office.configure(EMAIL_URL=mailbox.url)
    approval = writer.call("put", key="a", value="1").approval
    office.look()
    with governed_change("test"):
        ben.groups.clear()
    office.deliver()
    assert mailbox.take() == [("ada", PUT), ("cy", PUT)]

    assert writer.call("put", key="a", value="1").approval == approval
    writer.wait(approval, 0), writer.call("echo")
    site.vote(writer.call("put", key="settled", value="1").approval, ada, approve=False)
    office.deliver()
    assert mailbox.take() == []


def test_a_plan_goes_to_each_group_and_an_edit_asks_them_again(site, writer, office, mailbox):
    ada, _ = office.person("ada", "approvers"), office.person("olga", "owners")
    office.configure(EMAIL_URL=mailbox.url)
    run, key = start_run("writer", launcher="test", review="together")
    agent = site.caller(key=key)
    agent.call("put", key="a", value="1"), agent.call("remove", key="b")
    office.deliver()
    assert mailbox.take() == []

    finish_run(run.id, actor="test")
    office.deliver()
    assert mailbox.take() == [("ada", f"{PUT}, remove"), ("olga", f"{PUT}, remove")]
    plan = Approval.objects.get()
    edit(plan.id, Action.objects.first().id, ada, {"key": "a", "value": "2"}, digest=ballot(plan), via="web")
    office.deliver()
    assert [name for name, _ in mailbox.take()] == ["ada", "olga"]


def test_one_reminder_goes_to_those_who_have_not_voted(site, writer, office, mailbox):
    olga, _ = office.person("olga", "owners"), office.person("otto", "owners")
    office.configure(EMAIL_URL=mailbox.url)
    approval = writer.call("remove", key="a").approval
    office.deliver()
    assert mailbox.take() == [("olga", REMOVE), ("otto", REMOVE)]
    site.vote(approval, olga)

    office.let_pass(hours=22, minutes=50)
    office.deliver()
    assert mailbox.take() == []
    for expected in ([("otto", "Govsite: A request by writer to use remove is about to expire")], []):
        office.let_pass(minutes=20)
        office.deliver()
        assert mailbox.take() == expected


def test_no_channel_carries_what_an_agent_wrote_and_the_link_decides_nothing(site, writer, office, mailbox, web):
    office.person("ada", "approvers"), office.person("root", admin=True)
    office.configure(EMAIL_URL=mailbox.url, WEBHOOK_URL=f"http://{web.host}/hook", CHAT_URL=f"json://{web.host}/chat")
    _, key = start_run("writer", launcher="test", title="MARKER title")
    approval = site.caller(key=key).call("put", key="MARKER key", value="MARKER value").approval
    Action.objects.update(detail="MARKER detail", questions=[{"message": "MARKER question"}])
    Approval.objects.update(notice="MARKER notice")
    office.deliver()

    [mail], [hook, chat] = mailbox.mails, web.posts
    for text in (f"{mail.items()} {mail.get_content()}", hook.body.decode(), chat.json["message"]):
        assert "MARKER" not in text
        assert re.findall(r"https?://[^\s\"]+", text) == [f"{ADDRESS}/approvals/{approval}/"]
    assert hook.json["data"]["events"] == [
        {
            "type": "approval.requested",
            "id": approval,
            "agent": "writer",
            "tools": ["put"],
            "expires_at": Approval.objects.get().expires_at.isoformat(),
            "groups": ["approvers"],
            "users": ["ada"],
            "url": f"{ADDRESS}/approvals/{approval}/",
        }
    ]
    assert writer.http.get(f"{site.url}/approvals/{approval}/").headers["location"].startswith("/login/")
    assert Approval.objects.get().state == "waiting"


def test_a_group_with_a_chat_of_its_own_hears_only_of_its_requests(writer, office, web):
    office.configure(CHAT_URL=f"json://{web.host}/all", CHAT_GROUPS=json.dumps({"owners": f"json://{web.host}/owners"}))
    writer.call("put", key="a", value="1"), writer.call("remove", key="a")
    office.deliver()
    told = [(post.path, re.findall(r"to use `(\w+)`", post.json["message"])) for post in web.posts]
    assert told == [("/all", ["put"]), ("/owners", ["remove"])]


def test_nobody_is_asked_to_approve_a_call_in_their_own_name_unless_the_tool_allows_it(site, office, mailbox, web):
    site.apply(agents={"writer": {"used_by": ["staff"]}}, tools={"remove": {"self_approval": True}})
    ada, _ = office.person("ada", "staff", "approvers"), office.person("ben", "approvers")
    app = App(site)
    caller = app.caller(app.connect(ada))
    office.configure(EMAIL_URL=mailbox.url, WEBHOOK_URL=f"http://{web.host}/")
    office.settings.GOVSITE_PUBLIC_URL = ""
    caller.call("put", key="a", value="1")
    office.deliver()
    assert mailbox.take() == [("ben", PUT)]
    caller.call("remove", key="a")
    office.deliver()
    assert mailbox.take() == [("ada", REMOVE), ("ben", REMOVE)]
    assert [post.json["data"]["events"][0]["users"] for post in web.posts] == [["ben"], ["ada", "ben"]]


def test_only_the_requester_hears_of_what_only_they_confirm(site, office, mailbox, web):
    site.apply(tools={"put": {"approvers": "@requester"}}, agents={"writer": {"used_by": ["staff"]}})
    person = office.person("dev-1", "staff")
    office.person("dev-2", "staff", "approvers"), office.person("root", admin=True)
    office.configure(EMAIL_URL=mailbox.url, WEBHOOK_URL=f"http://{web.host}/hook", CHAT_URL=f"json://{web.host}/chat")
    agent = site.caller(key=site.key("writer", person=person))
    own = agent.call("put", key="a", value="1").approval
    office.deliver()
    office.let_pass(hours=23, minutes=30)
    office.deliver()
    assert ([name for name, _ in mailbox.take()], web.posts) == (["dev-1", "dev-1"], [])

    agent.call("remove", key="a")
    office.deliver()
    assert mailbox.take() == [("dev-2", REMOVE)]
    assert sorted((post.path, own.encode() in post.body) for post in web.posts) == [("/chat", False), ("/hook", False)]
