from datetime import timedelta

from django.utils import timezone

from gateway.audit.log import Kind, locked_log, read_head
from gateway.models import Server, Tool
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.web.overview import activity


def test_a_new_installation_is_led_step_by_step_to_its_first_call(site):
    pages = site.pages(site.user("root", admin=True))
    assert "govsite init" in pages.get("/").text
    site.apply()
    assert "govsite users add" in pages.get("/").text
    site.user("ada", "approvers")
    assert "govsite keys create" in pages.get("/").text
    key = site.key("reader")
    assert "http://localhost/mcp" in pages.get("/").text
    site.caller(key=key).call("get", key="a")
    assert "Next:" not in pages.get("/").text


def test_an_outage_and_a_changed_tool_are_shown_with_their_causes(site, approver, auditor):
    Server.objects.update(fault="It exited: <b>no such folder</b>")
    with governed_change("test"):
        Tool.objects.filter(name="put").update(served={"name": "put"})
    text = site.pages(auditor).get("/").text
    assert "It exited: &lt;b&gt;no such folder" in text
    assert "Its definition has changed" in text
    assert "no such folder" not in site.pages(approver).get("/").text


def test_decisions_are_counted_by_hour_and_a_cut_is_admitted(site, monkeypatch):
    now = timezone.now() + timedelta(days=3)
    for hours_ago, verdict in ((30, "deny"), (2, "allow"), (2, "deny"), (0, "allow"), (0, "allow"), (0, "")):
        with monkeypatch.context() as patch:
            patch.setattr(timezone, "now", lambda hours_ago=hours_ago: now - timedelta(hours=hours_ago))
            with locked_log() as log:
                log.append(Kind.CALL, verdict=verdict)
    whole = activity.activity(now, read_head().seq)
    assert [[bar.count for bar in each.bars[-3:]] for each in whole.series] == [[1, 0, 2], [0, 0, 0], [1, 0, 0]]
    assert (whole.total, whole.cut_at) == (4, None)
    monkeypatch.setattr(activity, "MOST_COUNTED", 3)
    cut = activity.activity(now, read_head().seq)
    assert (cut.total, cut.cut_at) == (2, now)


def test_pausing_twice_stays_paused_and_everyone_is_told(site, approver):
    admin, others = site.pages(site.user("root", admin=True)), site.pages(approver)
    for _ in range(2):
        admin.post("/pause/", {"agents": "pause"})
    assert admin.post("/pause/").status_code == 400
    assert current_policy().paused
    for pages, path in ((others, "/"), (others, "/approvals/"), (others, "/runs/"), (admin, "/admin/")):
        assert "All agents are paused" in pages.get(path).text
    admin.post("/pause/", {"agents": "resume"})
    assert "All agents are paused" not in others.get("/").text


def test_someone_who_only_connects_apps_is_taken_to_their_home_page(site):
    site.apply(agents={"reader": {"used_by": ["staff"]}})
    front = site.pages(site.user("dev-1", "staff")).get("/", follow=True)
    assert (front.redirect_chain, front.status_code) == ([("/home/", 302)], 200)
