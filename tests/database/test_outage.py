"""An outage is not a death, and a death is still found."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F

from gateway.audit.log import locked_log
from gateway.models import Run, Worker
from gateway.runtime.jobs import leases
from gateway.runtime.jobs.leases import renew_lease
from gateway.runtime.jobs.recovery import recover, retire
from gateway.runtime.runs.task_runs import start_run
from tests.rig import serving
from tests.rig.serving import eventually

JUDGEMENTS = {"renewing": renew_lease, "sweeping": lambda log, worker: recover(log, worker, ()), "stopping": retire}


def pass_time(seconds):
    Worker.objects.update(alive_until=F("alive_until") - timedelta(seconds=seconds))


def renew(*workers):
    with locked_log() as log:
        for worker in workers:
            renew_lease(log, worker)
            recover(log, worker, ())


def launched_by(site, worker):
    site.apply()
    renew(worker)
    return start_run("writer", launcher="test", worker=worker)[0].id


def state(run):
    return Run.objects.get(id=run).state


@pytest.mark.parametrize(("first", "seconds"), [*((each, 20) for each in JUDGEMENTS), ("sweeping", -30 * 86400)])
def test_after_a_gap_that_all_have_met_each_gets_one_more_lease(site, first, seconds):
    run = launched_by(site, "other")
    renew("first", "third")
    pass_time(seconds)
    with locked_log() as log:
        JUDGEMENTS[first](log, "first")
    states = []
    for _ in range(5):
        renew("third")
        states.append(state(run))
        pass_time(4)
    assert states == ["running"] * 4 + ["interrupted"]


@pytest.mark.slow
def test_a_process_that_starts_as_an_outage_ends_lets_the_others_speak_first(site, settings):
    settings.GOVSITE_LEASE_SECONDS = 10
    run = launched_by(site, "other")
    pass_time(20)
    with ThreadPoolExecutor() as threads, pytest.MonkeyPatch.context() as patch:
        looks = []
        patch.setattr(leases, "all_silent", lambda log, look=leases.all_silent: looks.append(look(log)) or looks[0])
        starting = threads.submit(site.enter_context, serving.in_thread())
        eventually(lambda: looks)
        time.sleep(settings.GOVSITE_LEASE_SECONDS * leases.RETRY_AFTER)
        renew("other")
        starting.result()
    assert (state(run), Worker.objects.count()) == ("running", 2)


@pytest.mark.slow
def test_writes_in_flight_in_two_processes_outlast_a_database_that_is_locked_for_longer_than_a_lease(site, settings):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])
    settings.GOVSITE_LEASE_SECONDS = 2
    urls = [site.spawn(env={"GOVSITE_LEASE_SECONDS": "2"}).url, site.serve()]
    callers = [site.caller(key=start_run("writer", launcher="test")[1], url=url) for url in urls]
    with ThreadPoolExecutor() as threads:
        calls = [threads.submit(caller.call, "put", key=caller.url, value=1, sleep=4) for caller in callers]
        eventually(lambda: len(site.received()) == 2)
        with locked_log():
            time.sleep(2.5)
    assert list(Run.objects.values_list("state", "actions__state")) == [("running", "done")] * 2
    assert [call.result()["structuredContent"]["value"] for call in calls] == [1, 1]
    assert [caller.post("tools/list").status_code for caller in callers] == [200, 200]
    assert len(site.received()) == 2
