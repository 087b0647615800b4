import re
from unittest.mock import Mock

import pytest
from django.db import OperationalError

from gateway.audit.checkpoints import signing
from gateway.audit.log import read_head
from gateway.telemetry.events import observers
from govsite import lifespan
from tests.rig.programs import CHECKOUT
from tests.rig.serving import eventually
from tests.telemetry.rig import CANARY, TOKEN, Scrape, get


@pytest.fixture
def url(site, settings):
    settings.GOVSITE_METRICS_TOKEN = TOKEN
    site.apply(agents={"hasty": {"scopes": ["read:store"], "calls_per_minute": 1}})
    return site.serve()


def test_without_a_token_there_are_no_metrics_and_nothing_observes(site):
    for headers in ({}, {"authorization": "Bearer"}):
        answer = get(f"{site.serve()}/metrics", **headers)
        assert answer.status_code == 404 and "GOVSITE_METRICS_TOKEN" in answer.text
    assert observers == []


def test_only_the_token_opens_them(site, url):
    wrong = ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", f"Basic {TOKEN}", b"Bearer \xe9")
    for header in (*wrong, f"Bearer {site.key('reader')}"):
        answer = get(f"{url}/metrics?token={TOKEN}", authorization=header)
        assert answer.status_code == 401 and "govsite_" not in answer.text
    assert get(f"{url}/metrics", authorization=f"bearer {TOKEN}", host="192.0.2.1").status_code == 200


def test_they_count_what_happened_and_the_manual_lists_each(site, url):
    writer = site.caller("writer")
    writer.call("echo", text=CANARY), writer.call("echo"), writer.call("echo", fail=CANARY), writer.call("get")
    approved, _ = (writer.call("put", key=key, value=1).approval for key in "ab")
    site.vote(approved, site.user("approver-1", "approvers"))
    writer.wait(approved)
    site.caller(key="wrong").post("tools/list")
    signing.make()

    scrape = eventually(lambda: (scrape := Scrape(url))("server_up", server="store") and scrape)
    assert scrape("calls_total", agent="writer", tool="echo", verdict="allow", reason="read") == 3
    assert scrape("calls_total", tool="get", verdict="deny", reason="invalid_arguments") == 1
    assert scrape("calls_total", tool="put", verdict="ask") == 2
    assert scrape("calls_total") == scrape("call_seconds_count") == len(site.entries(kind="call"))
    assert [scrape("sends_total", tool="echo", status=status) for status in ("done", "failed")] == [2, 1]
    assert scrape("sends_total", server="store", tool="put", status="done") == 1
    assert scrape("send_seconds_count", server="store") == len(site.received()) == 4
    assert scrape("http_requests_total", entrance="/mcp", status="401") == 1
    assert scrape("approvals_waiting") == scrape("database_up") == 1 and scrape("approvals_longest_wait_seconds") > 0
    assert scrape("actions_in_doubt") == scrape("actions_queued") == scrape("paused") == scrape("tools_withheld") == 0
    assert 0 < scrape("checkpoint_entries") <= scrape("log_entries") <= read_head().seq
    assert CANARY not in scrape.text
    documented = re.findall(r"^\| `(govsite_\w+)`", (CHECKOUT / "docs/operations.md").read_text(), re.MULTILINE)
    assert set(documented) == set(re.findall(r"^# TYPE (\w+)", scrape.text, re.MULTILINE))

    crashing = writer.call("put", key="c", value=1, crash=True).approval
    site.vote(crashing, site.user("approver-2", "approvers"))
    writer.wait(crashing)
    assert Scrape(url)("actions_in_doubt") == Scrape(url)("sends_total", status="unknown") == 1


def test_nothing_that_a_caller_writes_becomes_a_label(site, url):
    hasty = site.caller("hasty")
    hasty.call(f"{CANARY}-1")
    # This one is denied before its name is looked up.
    assert hasty.call(f"{CANARY}-2").reason == "rate_limited"
    site.caller("reader").request("resources/read", {"uri": f"file:///{CANARY}"})
    get(f"{url}/{CANARY}")
    scrape = Scrape(url)
    assert scrape("calls_total", tool="(unknown)") == 2 and scrape("calls_total", tool="resources") == 1
    assert CANARY not in scrape.text


def test_without_the_database_a_process_is_live_and_not_ready_and_still_reports(url, monkeypatch):
    def statuses():
        return [get(f"{url}/{probe}", host="192.0.2.1").status_code for probe in ("livez", "readyz", "healthz")]

    assert statuses() == [200, 200, 200]
    for module in (lifespan.__name__, "gateway.runtime.jobs.gauges"):
        monkeypatch.setattr(f"{module}.read_head", Mock(side_effect=OperationalError))
    assert statuses() == [200, 503, 503]
    assert (Scrape(url)("database_up"), Scrape(url)("approvals_waiting")) == (0, None)


def test_an_observer_that_fails_costs_no_call_its_outcome(site):
    site.apply()
    reader = site.caller("reader")
    site.callback(observers.clear)
    observers.extend([Mock(side_effect=OSError), Mock(return_value=Mock(side_effect=OSError))])
    assert reader.call("echo", n=1)["structuredContent"] == {"n": 1}
    assert [entry["status"] for entry in site.entries(kind="outcome")] == ["done"]
