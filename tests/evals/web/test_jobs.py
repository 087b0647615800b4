import json
import threading

import pytest
from django.utils import timezone

from evals import jobs
from evals.history.storing import store
from evals.models import EvalRun, GateJob
from gateway.refusals import Refused
from tests.evals.gate.reports import report
from tests.rig.serving import eventually

CASE = {"name": "reads", "agent": "reader", "steps": [{"call": "get", "args": {"key": "k"}, "expect": "deny"}]}


@pytest.fixture
def folder(site):
    site.apply()
    (folder := site.home / "evals").mkdir()
    (folder / "reads.yaml").write_text(json.dumps({"suite": "store", "cases": [CASE]}))
    return folder


def wait_for_the_job():
    for thread in threading.enumerate():
        if thread.name == "gate":
            thread.join()


@pytest.mark.slow
def test_an_admin_runs_the_folders_cases_in_the_background(site, folder, admin, monkeypatch):
    for name, value in (site.env | {"DJANGO_SETTINGS_MODULE": "govsite.settings"}).items():
        monkeypatch.setenv(name, value)
    assert str(folder) in admin.get("/evals/").text
    assert "The gate is running." in admin.post("/evals/start/", follow=True).text
    assert "running already" in admin.post("/evals/start/", follow=True).text
    wait_for_the_job()
    run, job = EvalRun.objects.get(), jobs.latest()
    assert (run.policy_source, run.passed, run.mutants_skipped) == ("in_force", False, True)
    assert (job.stage, job.done, job.total, job.failure) == ("Cases", 1, 1, "")
    assert admin.get("/evals/progress/")["HX-Refresh"] == "true"


def test_a_run_whose_server_died_gives_way_and_cannot_disturb_the_next(project, folder, admin):
    dead = jobs.claim_for("root")
    with pytest.raises(Refused):
        jobs.claim_for("root")
    GateJob.objects.update(renewed_at=timezone.now() - jobs.LEASE)
    text = admin.get("/evals/").text
    assert ("The gate is running" in text, "The server that ran it stopped" in text) == (False, True)
    living = jobs.claim_for("root")
    jobs.work(dead)
    assert (jobs.latest().claim, EvalRun.objects.count()) == (living, 0)


def test_a_run_keeps_its_claim_while_it_lives_and_says_so_when_it_crashes(site, admin, monkeypatch):
    sign = site.folder / "crash"
    program = f"import os, time\nwhile not os.path.exists({str(sign)!r}): time.sleep(0.01)\nraise SystemExit(5)"
    monkeypatch.setattr(jobs, "_PROGRAM", program)
    monkeypatch.setattr(jobs, "RENEW_SECONDS", 0.02)
    admin.post("/evals/start/")
    try:
        GateJob.objects.update(renewed_at=timezone.now() - jobs.LEASE)
        assert eventually(lambda: jobs.latest().claim)
    finally:
        sign.touch()
    wait_for_the_job()
    assert "ended with status 5" in admin.get("/evals/").text


def test_a_named_folder_that_is_missing_is_refused_and_not_replaced_by_the_built_in_suites(site, admin, settings):
    assert "The built-in suites" in admin.get("/evals/").text
    settings.GOVSITE_EVALS = str(site.folder / "missing")
    assert jobs.cases_folder() == site.folder / "missing"
    jobs.work(jobs.claim_for("root"))
    assert settings.GOVSITE_EVALS in jobs.latest().failure
    assert "left no result" in admin.get("/evals/").text


def test_a_failure_to_start_is_shown_until_a_later_run_here_has_a_result(site, admin, settings):
    def shown():
        return {"left no result" in admin.get(path).text for path in ("/evals/", "/evals/panel/")}

    store(report())
    settings.GOVSITE_EVALS = str(site.folder / "missing")
    jobs.work(jobs.claim_for("root"))
    store(report(), imported=True)
    assert shown() == {True}
    store(report())
    assert shown() == {False}
