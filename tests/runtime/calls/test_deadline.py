"""A late decision is a denial."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.audit.log import Log, locked_log
from gateway.models import Action, Approval
from gateway.runtime.calls.requests import decision_seconds
from tests.rig.serving import eventually

LATE = "evaluation_deadline_exceeded"


def call(caller, seconds, tool="echo", **arguments):
    return caller.request(
        "tools/call", {"name": tool, "arguments": arguments, "_meta": {"govsite/deadline_s": seconds}}
    )


def test_a_caller_can_shorten_the_deadline_and_never_extend_it():
    assert [decision_seconds(seconds) for seconds in (None, 5, 90, 91, float("inf"))] == [90, 5, 90, 90, 90]


def test_a_deadline_that_has_passed_or_cannot_be_read_denies(site):
    site.apply()
    reader = site.caller("reader")
    assert [call(reader, seconds).reason for seconds in (0, -1, 1e-9, "60", True)] == [LATE] * 5
    assert site.received() == []
    assert call(reader, 10**400).verdict == "allow"


def test_the_deadline_bounds_the_decision_and_not_the_tool(site):
    site.apply()
    assert call(site.caller("reader"), 1, sleep=1.2)["structuredContent"] == {"sleep": 1.2}


def test_a_caller_is_denied_at_its_deadline_while_the_log_is_locked(site):
    site.apply()
    reader = site.caller("reader")
    reader.tools()
    with ThreadPoolExecutor() as pool, locked_log():
        assert pool.submit(call, reader, 0.05).result().reason == LATE
    assert eventually(lambda: site.entries(kind="call"))[0]["reason"] == LATE
    assert site.received() == []


@pytest.mark.parametrize("tool", ["put", "remove"])
def test_a_decision_that_commits_late_is_taken_back(site, monkeypatch, tool):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])
    writer, write = site.caller("writer"), Log.write
    writer.call("echo")
    monkeypatch.setattr(Log, "write", lambda log: (time.sleep(0.7 * bool(log._entries)), write(log)))
    assert call(writer, 0.5, tool, key="x", **{"value": "1"} if tool == "put" else {}).reason == LATE
    eventually(lambda: Action.objects.filter(state__in=["failed", "cancelled"]).exists())
    assert not Approval.objects.filter(state="waiting").exists()
    assert len(site.received()) == 1
