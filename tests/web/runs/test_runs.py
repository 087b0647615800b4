import re

import pytest

from gateway.models import Action, Run
from gateway.runtime.runs.task_runs import start_run
from gateway.web.runs import timeline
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


@pytest.mark.slow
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


def test_a_stopped_undo_offers_its_own_choices_and_its_run_does_not_look_completed(site, store):
    store.put(a="1")
    run, action, pages = Run.objects.get(), Action.objects.get(), site.pages(store.approver)
    Run.objects.update(state="completed", ended_at=run.started_at, rollback_by="ada")
    cards = {
        "failed": "Undoing put failed .* The server said no. Earlier actions are not undone",
        "unknown": r"Was put undone\? .* Its undo may have run. Check on the server first.",
    }
    for state, card in cards.items():
        Action.objects.update(undo_state=state, undo_detail="The server said no.")
        page = pages.get(f"/runs/{run.id}/")
        assert re.search(card, words(page))
        assert re.findall(r'name="choice" value="(\w+)"', page.text) == ["retry", "keep", "undone"]
    for text in (page.text, pages.get("/runs/").text):
        assert ('doubt">rollback incomplete' in text, 'good">completed' in text) == (True, False)
    pages.post(f"/runs/{run.id}/actions/{action.id}/", {"choice": "undone"})
    assert 'good">rolled back' in pages.get(f"/runs/{run.id}/").text


def test_ending_a_run_says_first_what_will_happen(site, store):
    pages = site.pages(site.user("root", admin=True))
    site.caller("writer").call("echo")
    standing = Run.objects.get()
    task, key = start_run("writer", launcher="test", review="together")
    site.caller(key=key).call("put", key="a", value="1")
    for run, warning, state in (
        (standing, "Rules will no longer see untrusted", "completed"),
        (task, "The writes that it has staged go to their approvers as one plan", "awaiting_review"),
    ):
        path = f"/runs/{run.id}/end/"
        assert warning in words(pages.get(path))
        assert Run.objects.get(id=run.id).state == "running"
        pages.post(path)
        assert Run.objects.get(id=run.id).state == state
        assert pages.get(path).url == f"/runs/{run.id}/"
