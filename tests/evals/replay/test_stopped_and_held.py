"""Replay and `cases save` take a write for one call, although a last check or a hold gives it more entries."""

import pytest

from evals.cases.files import parse_suite
from evals.harness import playing
from evals.replay.replayer import replay
from evals.saving import case_from_run
from gateway.models import Run
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused
from tests.rig.serving import eventually
from tests.runtime.sending.test_last_check import ALLOW, WRITE, apply, puts, stopped_then_approved

pytestmark = pytest.mark.slow


def saved(pool):
    text = case_from_run(Run.objects.get().id, pool)
    [case] = parse_suite(text, "saved.yaml").suite.cases
    result = pool.submit(playing.play, current_policy().snapshot, case).result()
    return text, [e["args"] for e in result.trajectory["effects"] if e["tool"] == "put"]


def test_saving_a_write_that_the_last_check_sent_to_a_person(site, while_target_is_read, pool):
    stopped_then_approved(site, while_target_is_read)
    assert saved(pool)[1] == puts(site)


def test_saving_a_write_that_a_pause_stopped(site, while_target_is_read, pool):
    apply(site, ALLOW)
    writer = site.caller("writer")
    with while_target_is_read(writer.call, "put", **WRITE):
        set_paused(True, actor="test")
    set_paused(False, actor="test")
    writer.call("put", key="b", value=2)
    assert saved(pool)[1] == puts(site) == [{"key": "b", "value": 2}]


def test_saving_a_held_repeat_of_an_unattended_write(site, meanwhile, pool):
    site.apply(agents={"writer": {"autonomy": "act", "hold": "1m"}}, rules=[ALLOW])
    writer = site.caller("writer")
    first = meanwhile(writer.call, "put", **WRITE, sleep=1)
    eventually(site.received)
    writer.call("put", **WRITE, sleep=1), first.result()
    assert saved(pool)[1] == puts(site)


def test_saving_a_held_call_that_expired(site, pool):
    site.apply(agents={"writer": {"hold": "1m"}}, tools={"put": {"expires": "1s"}})
    site.caller("writer").call("put", **WRITE)
    assert saved(pool)[0].count("call: put") == 1


def test_replay_finds_no_difference_in_a_write_that_the_last_check_sent_to_a_person(site, while_target_is_read):
    stopped_then_approved(site, while_target_is_read)
    report = replay(current_policy())
    assert (report.judged, report.differences, report.not_compared) == (2, [], {"check on a request": 1})


def test_replay_charges_a_write_once_although_it_was_decided_twice(site):
    apply(site, ALLOW, budgets=[{"name": "two", "tools": ["put"], "limit": 2}])
    writer = site.caller("writer")
    assert [writer.call("put", key="a", value=n).verdict for n in range(3)] == ["allow", "allow", "deny"]
    report = replay(current_policy())
    assert (report.judged, report.differences) == (3, [])
