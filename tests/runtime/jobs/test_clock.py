"""A clock that was ahead and is corrected, and one that steps back. Only the gateway's own clocks are moved."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from gateway.audit.index import counts, following
from gateway.audit.stored import verify_log
from gateway.models import Action, Allowance, Approval, Duty, Hold, Inspection, Notification, Run, Worker
from gateway.notifications import outbox
from gateway.runtime.jobs import leases, periodic, recovery, verification
from gateway.runtime.runs.task_runs import start_run
from gateway.runtime.state import holds
from tests.rig import serving
from tests.rig.serving import eventually
from tests.runtime.approvals.test_allowances import add
from tests.runtime.sending.test_contact import with_contact
from tests.web.activity.reading import logged

MONTH, HOUR, MINUTE = timedelta(days=30), timedelta(hours=1), timedelta(minutes=1)
LEASE = timedelta(seconds=15)


class Clock:
    off = passed = timedelta()

    def now(self):
        return datetime.now(UTC) + self.off

    def set(self, off):
        """Returns once a serving process has renewed its lease by the new time."""
        self.off = off
        began = self.now()
        for _ in range(2):
            renewed = Worker.objects.filter(alive_until__range=(began + LEASE, began + LEASE + MINUTE))
            eventually(lambda renewed=renewed: renewed.exists() or not Worker.objects.exists())
            began = self.now()

    def run_until(self, off):
        """The time really passes."""
        self.set(self.off)
        self.passed += off - self.off
        self.set(off)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(leases, "RENEW_AFTER", 0.001)
    monkeypatch.setattr(timezone, "now", (clock := Clock()).now)
    monkeypatch.setattr("gateway.runtime.jobs.clock.monotonic", lambda: time.monotonic() + clock.passed.total_seconds())
    return clock


def with_budget(site):
    site.apply(budgets=[{"name": "cap", "tools": ["echo"], "limit": 3, "window": "1h"}])
    reader = site.caller("reader")
    return lambda: sum(reader.call("echo").verdict == "allow" for _ in range(4)), reader


def test_a_budgets_window_slides_again_once_a_clock_that_was_ahead_is_corrected(site, clock):
    spend, reader = with_budget(site)
    clock.set(MONTH)
    reader.call("echo")
    clock.set(0 * HOUR)
    assert spend() == 2
    room = datetime.fromisoformat(reader.call("echo").text.partition("room for it at ")[2][:20])
    assert room < clock.now() + HOUR + MINUTE
    for off, left in [(59 * MINUTE, 0), (61 * MINUTE, 3), (120 * MINUTE, 0), (122 * MINUTE, 3)]:
        clock.run_until(off)
        assert spend() == left
    clock.set(MONTH + 61 * MINUTE)
    assert spend() == 3


def test_a_clock_that_steps_far_back_and_is_partly_corrected_frees_no_budget_early(site, clock):
    spend, _ = with_budget(site)
    assert spend() == 3
    for off in (-MONTH, -5 * HOUR):
        clock.set(off)
        assert spend() == 0
    for off, left in [(59 * MINUTE, 0), (61 * MINUTE, 3)]:
        clock.run_until(off - 5 * HOUR)
        assert spend() == left


@pytest.mark.slow
@pytest.mark.parametrize("back", [30 * MINUTE, MONTH], ids=str)
def test_a_clock_that_steps_back_and_returns_overdraws_no_budget(site, clock, back):
    spend, _ = with_budget(site)
    assert spend() == 3
    for off in (-back, MINUTE, 2 * MINUTE - back, 58 * MINUTE - back, 59 * MINUTE):
        clock.set(off)
        assert spend() == 0
    clock.set(61 * MINUTE)
    assert spend() == 3


@pytest.mark.slow
def test_a_bundle_goes_out_and_its_person_can_be_interrupted_again(site, clock):
    with_contact(site, bundle="5m", limit=1, window="1h")
    agent = site.caller("first")
    clock.set(MONTH)
    agent.call("post", to="ada", gives="One")
    clock.set(MONTH + 6 * MINUTE)
    eventually(Action.objects.filter(state="done").exists)
    agent.call("post", to="ben", gives="Two")
    clock.set(0 * HOUR)
    eventually(lambda: Action.objects.filter(state="done").count() == 2)
    assert agent.call("post", to="ada", gives="Three").verdict == "deny"
    clock.run_until(61 * MINUTE)
    assert agent.call("post", to="ada", gives="Three").verdict == "allow"


@pytest.fixture
def allowed(site):
    site.apply(tools={"put": {"allowances": "8h", "expires": "1h"}})
    site.user("approver", "approvers")


@pytest.mark.slow
def test_what_was_given_a_time_while_the_clock_was_ahead_does_not_gain_a_month(site, clock, allowed):
    clock.off = MONTH
    with serving.in_thread() as url:
        add(site)
        run, key = start_run("writer", launcher="test")
        request = site.caller("writer", url=url).call("put", key="other", value=1).approval
    clock.off = 0 * HOUR
    assert site.caller("writer").call("put", key="note", value=1).verdict == "ask"
    assert "clock was set back" in Allowance.objects.get().ended_why
    assert site.caller(key=key).post("tools/list").status_code == 401
    eventually(lambda: Run.objects.get(id=run.id).state == "interrupted")

    add(site)
    clock.set(59 * MINUTE)
    assert site.caller("writer").call("put", key="note", value=2).reason == "allowance"
    assert Approval.objects.get(id=request).state == "waiting"
    clock.set(61 * MINUTE)
    eventually(lambda: Approval.objects.get(id=request).state == "expired")
    assert verify_log()


def test_a_clock_that_steps_back_revives_no_allowance_even_for_a_moment(site, clock, allowed, monkeypatch):
    writer = site.caller("writer")
    add(site)
    clock.set(2 * HOUR)
    with monkeypatch.context() as unnoticed:
        unnoticed.setattr(leases, "renew_lease", lambda *_: None)
        unnoticed.setattr(recovery, "allow_for_gap", lambda *_: None)
        time.sleep(0.05)
        clock.off = 30 * MINUTE
        assert writer.call("put", key="note", value=1).verdict == "ask"
    clock.set(30 * MINUTE)
    assert writer.call("put", key="note", value=2).verdict == "ask"
    assert Allowance.objects.get().ended_at and site.received() == []


def test_a_rate_limit_and_a_dead_processs_hold_end_with_the_correction(site, clock):
    site.apply(agents={"writer": {"calls_per_minute": 1}})
    clock.off = MONTH
    with serving.in_thread() as url:
        writer = site.caller("writer", url=url)
        assert [writer.call("put", key="a", value=n).verdict for n in (1, 2)] == ["ask", "deny"]
    Worker.objects.create(id="dead", alive_until=clock.now() + LEASE)
    Hold.objects.create(id="hold", action=Action.objects.get(), caller="", worker="dead", until=clock.now() + MINUTE)
    assert holds.alive().exists()
    clock.off = 0 * HOUR
    assert not holds.alive().exists()
    Worker.objects.all().delete()
    assert site.caller("writer").call("put", key="a", value=3).verdict == "ask"


def test_periodic_jobs_and_notifications_are_not_put_off(site, clock):
    site.apply()
    clock.off = MONTH
    periodic.do_what_is_due()
    Notification.objects.create(channel="webhook", recipient="", matters=[], created_at=clock.now(), due_at=clock.now())
    clock.off = 0 * HOUR
    periodic.do_what_is_due()
    assert Duty.objects.exists() and not Duty.objects.filter(claimed_at__gt=clock.now()).exists()
    assert not verification.is_running(Inspection(updated_at=clock.now() + MONTH))
    assert outbox.due() == {"webhook": [""]}


@pytest.mark.parametrize("ahead", [MONTH, 100 * MONTH], ids=str)
def test_no_day_loses_its_counts(site, clock, ahead):
    old, today = clock.now() - timedelta(days=counts.DAYS_KEPT - 5), clock.now()
    for moment, off in [(old, 0 * HOUR), (today, 0 * HOUR), (today + ahead, ahead), (today, 0 * HOUR)]:
        clock.off = off
        logged(at=moment)
        following.catch_up()
    found = [sum(each.entries for each in counts.on_day(day.date(), agent="reader")) for day in (old, today)]
    assert found == [1, 2]
