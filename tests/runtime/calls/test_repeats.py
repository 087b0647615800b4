"""An outcome is collected only by a caller who hears it. Until then, no repeat runs the write again."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.audit.log import Log, locked_log
from gateway.models import Action
from gateway.refusals import Refused
from gateway.runtime.calls.pipeline import Pipeline
from tests.rig.serving import eventually

WRITE = {"key": "a", "value": 1}
LATE = "evaluation_deadline_exceeded"


def reason_in(connection):
    return json.load(connection.getresponse())["result"]["_meta"]["govsite/decision"]["reason"]


class Mishaps:
    """Ways in which a call's answer fails to reach its caller."""

    def __init__(self, site, monkeypatch):
        self._monkeypatch, self._arrived = monkeypatch, threading.Event()
        self._gateway_is_idle = lambda: True
        call = Pipeline.call

        def noting(pipeline, request):
            self._gateway_is_idle = lambda: not pipeline._sender.load
            self._arrived.set()
            return call(pipeline, request)

        monkeypatch.setattr(Pipeline, "call", noting)
        self._site = site

    def befall(self, mishap, caller, tool, arguments):
        calls = len(self._site.entries(kind="call"))
        self._arrived.clear()
        getattr(self, mishap)(caller, tool, arguments)
        eventually(lambda: len(self._site.entries(kind="call")) > calls and self._gateway_is_idle())

    def times_out_at_the_lock(self, caller, tool, arguments):
        with locked_log(), caller.opened(tool, arguments, deadline=0.05) as connection:
            assert reason_in(connection) == LATE

    def hangs_up_at_the_lock(self, caller, tool, arguments):
        with locked_log():
            with caller.opened(tool, arguments):
                assert self._arrived.wait(30)
            # Once this is answered, the gateway has seen the hang-up that came before it.
            caller.http.get(caller.url.replace("/mcp", "/livez"))

    def commits_late(self, caller, tool, arguments):
        told, write = threading.Event(), Log.write
        with self._monkeypatch.context() as patches:
            patches.setattr(Log, "write", lambda log: (log._entries and told.wait(30), write(log)))
            with caller.opened(tool, arguments, deadline=0.3) as connection:
                assert reason_in(connection) == LATE
            told.set()


@pytest.fixture
def mishaps(site, monkeypatch):
    return Mishaps(site, monkeypatch)


MISHAPS = ["times_out_at_the_lock", "hangs_up_at_the_lock", "commits_late"]


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_repeat_whose_answer_is_lost_leaves_the_outcome_for_the_next(site, mishaps, mishap):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])
    writer = site.caller("writer")
    mishaps.befall("hangs_up_at_the_lock", writer, "put", WRITE)
    assert Action.objects.get().state == "done"

    mishaps.befall(mishap, writer, "put", WRITE)

    assert writer.call("put", **WRITE).reason == "collected"
    assert len(site.received()) == 1
    assert writer.call("put", **WRITE).reason == "rule"


def test_a_caller_who_hangs_up_while_the_outcome_is_being_logged_has_not_collected_it(site, monkeypatch):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])
    writer, logging, gone, write = site.caller("writer"), threading.Event(), threading.Event(), Log.write

    def slowly(log):
        if any(entry[3] == "outcome" for entry in log._entries):
            logging.set()
            gone.wait(30)
        write(log)

    monkeypatch.setattr(Log, "write", slowly)
    with writer.opened("put", WRITE):
        assert logging.wait(30)
    writer.http.get(writer.url.replace("/mcp", "/livez"))
    gone.set()
    eventually(Action.objects.filter(state="done").exists)

    assert writer.call("put", **WRITE).reason == "collected"
    assert len(site.received()) == 1


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_check_whose_answer_is_lost_leaves_an_approved_writes_outcome_too(site, mishaps, mishap):
    site.apply()
    writer = site.caller("writer")
    approval = writer.call("put", **WRITE).approval
    site.vote(approval, site.user("approver-1", "approvers"))
    eventually(Action.objects.filter(state="done").exists)

    mishaps.befall(mishap, writer, "govsite_check_approval", {"id": approval})

    assert writer.call("put", **WRITE).reason == "collected"
    assert writer.call("put", **WRITE).verdict == "ask"


def test_a_waiting_call_that_the_policy_has_come_to_allow_runs_once_and_its_request_closes(site):
    site.apply(agents={"writer": {"autonomy": "act"}})
    writer = site.caller("writer")
    approval = writer.call("put", **WRITE).approval
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])

    assert writer.call("put", **WRITE)["structuredContent"] == WRITE

    closed = writer.wait(approval)
    assert (closed.decision["state"], "Do not send it again" in closed.text) == ("withdrawn", True)
    with pytest.raises(Refused, match="withdrawn"):
        site.vote(approval, site.user("approver-1", "approvers"))
    assert len(site.received()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("where", ["same", "other"])
def test_a_write_that_was_cancelled_is_not_run_again_by_its_retry(site, where):
    site.apply(agents={"writer": {"autonomy": "act"}}, rules=[{"name": "any", "tools": ["put"], "then": "allow"}])
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    key = site.key("writer")
    here = site.caller(key=key)
    notified = here if where == "same" else site.caller(key=key, url=site.spawn().url)
    with ThreadPoolExecutor() as threads:
        threads.submit(here.call, "put", key="a", value=1, sleep=2)
        eventually(site.received)
        assert notified.http.post(notified.url, json=cancel).status_code == 202
    again = here.call("put", key="a", value=1, sleep=2)
    assert (again.reason, len(site.received())) == ("collected", 1)
