from datetime import timedelta

from django.apps import apps
from django.utils import timezone

from gateway.audit.stored import verify_log
from gateway.models import Action, Observation, Payload, Run
from gateway.runtime.jobs import erasure, periodic
from tests.audit.forgery import add_calls


def stored():
    return str([list(model.objects.values()) for model in apps.get_app_config("gateway").get_models()])


def test_erasure_leaves_no_copy_of_what_is_finished_and_all_of_what_waits(site, monkeypatch):
    monkeypatch.setattr(erasure, "BATCH", 3)
    site.apply()
    ada, writer = site.user("ada", "approvers"), site.caller("writer")
    writer.call("put", key="k", value="finished-4711")
    writer.call("put", key="k", value="waiting-4712")
    finished, waiting = Action.objects.all()
    site.vote(finished.approval_id, ada, note="note-4713")
    writer.call("govsite_check_approval", id=finished.approval_id, wait_seconds=20)
    Observation.objects.create(run=finished.run, key="k", seq=1, started_at=timezone.now(), evidence="seen-4714")
    gone = ("finished-4711", "note-4713", "seen-4714", finished.identity)
    assert all(text in stored() for text in gone)

    assert site.command("audit", "erase", "--older-than", "1h").startswith("Erased: nothing.")
    assert "keep their data: 1" in site.command("audit", "erase", "--run", finished.run_id)
    assert not [text for text in gone if text in stored()]
    assert "waiting-4712" in Payload.objects.get(seq=waiting.seq).body
    erased = {entry["erased"] for entry in site.entries(kind="erasure")}
    assert erased == {"payloads", "actions", "votes", "approvals", "observations"}
    assert site.command("audit", "erase", "--run", finished.run_id).startswith("Erased: nothing.")
    assert verify_log()
    for page in (f"/approvals/{finished.approval_id}/", f"/runs/{finished.run_id}/"):
        assert erasure.ERASED in site.pages(ada).get(page).text

    site.vote(waiting.approval_id, ada)
    writer.call("govsite_check_approval", id=waiting.approval_id, wait_seconds=20)
    assert "waiting-4712" in str(site.received())


def test_retention_erases_what_is_older_than_its_setting_and_nothing_without_one(site, settings, monkeypatch):
    with monkeypatch.context() as earlier:
        then = timezone.now() - timedelta(days=31)
        earlier.setattr(timezone, "now", lambda: then)
        add_calls(2)
    add_calls(1)
    Run.objects.create(id="ended", standing=False, seen="x", started_at=then, ended_at=then)
    Run.objects.create(id="open", standing=False, seen="x", started_at=then)
    periodic.do_what_is_due()
    assert Payload.objects.count() == 3
    settings.GOVSITE_RETENTION_DAYS = 30
    periodic.do_what_is_due()
    assert list(Payload.objects.values_list("seq", flat=True)) == [3]
    assert dict(Run.objects.values_list("id", "seen")) == {"ended": "", "open": "x"}
    assert [(e["actor"], e["count"]) for e in site.entries(kind="erasure")] == [("retention", 2), ("retention", 1)]
    assert verify_log()
