from datetime import timedelta

from django.utils import timezone

from gateway.audit.index import counts, following
from gateway.models import DayCount, UseCount
from tests.web.activity.reading import logged


def test_counts_add_up_across_batches_and_no_name_that_an_agent_chose_is_kept(site, monkeypatch):
    monkeypatch.setattr(following, "BATCH", 3)
    reasons = ("unknown_tool", "rate_limited", "paused", "agent_inactive")
    last = {reason: logged(tool=f"made_up_{n}", verdict="deny", reason=reason) for n in range(5) for reason in reasons}
    following.catch_up()
    for model in (DayCount, UseCount):
        kept = set(model.objects.values_list("tool", "reason", "entries", "last"))
        assert kept == {("", reason, 5, last[reason]) for reason in reasons}


def test_an_old_days_counts_are_dropped_and_its_calls_still_count_as_use(site, monkeypatch):
    logged(at=timezone.now() - timedelta(days=5))
    following.catch_up()
    monkeypatch.setattr(counts, "DAYS_KEPT", 4)
    logged()
    following.catch_up()
    assert (DayCount.objects.get().entries, UseCount.objects.get().entries) == (1, 2)


def test_a_damaged_entry_stops_no_counting(site):
    sound = {"at": timezone.now().isoformat(), "kind": "call", "agent": "reader"}
    odd = [
        {},
        {"at": 5},
        {"kind": []},
        {"agent": {"a": "\0"}},
        {"tool": "\0\ud800" * 5000},
        {"also_asked": [[], "x" * 9000]},
    ]
    counts.add([{"seq": 1}, *({"seq": seq} | sound | each for seq, each in enumerate(odd, start=2))])
    assert DayCount.objects.filter(last=7).exists()
