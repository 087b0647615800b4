import re

from gateway.models import Action, Run
from gateway.web import timeline
from tests.web.plans import words


def test_runs_that_need_a_person_come_first_and_filters_narrow_them(site, store, auditor):
    store.put(a="1")
    waiting, _ = store.plan(a="2")
    site.caller("reader").call("echo")
    Action.objects.filter(agent="seeder").update(undo_state="conflict")
    stuck, newest = Run.objects.get(agent="seeder"), Run.objects.get(agent="reader")

    def listed(user, query=""):
        return re.findall(r'href="/runs/(\w+)/"', site.pages(user).get(f"/runs/{query}").text)

    assert listed(auditor) == [stuck.id, waiting.id, newest.id]
    assert listed(store.approver) == [stuck.id, waiting.id]
    assert listed(auditor, "?kind=standing&agent=reader") == [newest.id]
    assert site.pages(auditor).get("/runs/?state=lost").status_code == 400
    assert "Undoing a call to put by seeder has stopped" in words(site.pages(store.approver).get("/"))


def test_the_timeline_pages_through_the_run_and_hides_other_groups_requests(site, store, auditor, monkeypatch):
    writer = site.caller("writer")
    writer.call("echo")
    writer.call("put", key="a", value="1")
    theirs = writer.call("remove", key="their key").approval
    path = f"/runs/{Run.objects.get().id}/"
    text = site.pages(store.approver).get(path).text
    assert ("untrusted" in text, theirs in text, "their key" in text) == (True, False, False)
    assert "Read before the write, with get" in site.pages(auditor).get("/audit/").text

    monkeypatch.setattr(timeline, "PAGE_SIZE", 2)
    pages, seen, following = site.pages(auditor), [], [path]
    while following:
        text = pages.get(following[0]).text
        seen += map(int, re.findall(r">#(\d+)<", text))
        following = re.findall(r'rel="next" href="([^"]+)"', text)
    entries = site.entries(run=Run.objects.get().id)
    assert seen[::-1] == [entry["seq"] for entry in entries if entry["kind"] != "undo"]
    assert pages.get(f"{path}?before=x").status_code == 400


def test_only_those_with_a_say_end_roll_back_or_resolve(site, store, auditor):
    store.put(a="1")
    Action.objects.update(state="unknown")
    run, action = Run.objects.get(), Action.objects.get()
    paths = [f"/runs/{run.id}/{tail}" for tail in ("end/", "rollback/", f"actions/{action.id}/")]

    def statuses(user):
        return [site.pages(user).post(path, {"choice": "ran"}).status_code for path in paths]

    outsider = site.user("owner", "owners")
    assert site.pages(outsider).get(f"/runs/{run.id}/").status_code == 404
    assert statuses(outsider) == [404, 404, 404]
    assert statuses(auditor) == [403, 403, 403]
    assert 'name="choice"' not in site.pages(auditor).get(f"/runs/{run.id}/").text
    # The agent can also call a tool that another group approves.
    assert statuses(store.approver) == [403, 409, 302]
    assert statuses(site.user("root", admin=True)) == [302, 403, 403]
    assert statuses(site.user("both", "approvers", "owners")) == [409, 302, 409]
