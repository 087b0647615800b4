"""What a run remembers is looked up and added to without being loaded."""

from datetime import UTC, datetime

import pytest

from gateway.costs.ahead import Stopped, leave_lock, seconds_left
from gateway.models import Remembered, Run
from gateway.models.sealing import seal
from gateway.policy.cel import expressions
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.runtime.jobs.erasure import erase_run
from gateway.runtime.state import remembered
from gateway.runtime.state.remembered import remember, seen_in

THEN = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def run(site):
    return Run.objects.create(id="run", standing=False, started_at=THEN, ended_at=THEN)


def value(source, run):
    return Expression(source).value(Bindings(run={"id": run.id, "labels": [], "seen": seen_in(run)}))


def test_values_keep_their_order_and_are_found_as_an_expression_compares(run, monkeypatch):
    monkeypatch.setattr(remembered, "MOST_REMEMBERED", 4)
    remember(run, {"a": ["old", "kept", 1, {"k": [2.0]}], "b": [True]})
    remember(run, {"a": ["kept", 1.0]})
    assert repr(value("run.seen.a", run)) == "['kept', 1, {'k': [2.0]}, 1.0]"
    found = "['old' in run.seen.a, true in run.seen.a, 1 in run.seen.b, {'k': [2]} in run.seen.a, 1u in run.seen.a]"
    assert value(found, run) == [False, False, False, True, True]
    assert "kept" not in str(list(Remembered.objects.values()))


def test_every_change_and_no_repeat_makes_a_new_version(run, monkeypatch):
    monkeypatch.setattr(remembered, "MOST_REMEMBERED", 1)
    versions = [(remember(run, {"a": [each]}), seen_in(run)["a"].version)[1] for each in "xxy"]
    assert versions[0] == versions[1] != versions[2]


def test_neither_a_look_up_nor_an_addition_loads_the_rest(site, monkeypatch):
    site.apply(
        tools={"echo": {"remember": {"urls": "result.urls"}}},
        rules=[
            {"name": "new", "tools": ["get"], "when": "run.id != '' && !(args.key in run.seen.urls)", "then": "deny"}
        ],
    )
    reader = site.caller("reader")
    reader.call("echo", urls=[f"https://example.org/{number}" for number in range(2500)])
    monkeypatch.delattr(remembered._Values, "_loaded")
    reader.call("echo", urls=["last"])
    keys = ("https://example.org/7", "last", "other")
    assert [reader.call("get", key=key).reason for key in keys] == ["read", "read", "rule"]


def test_a_stopped_expression_gets_no_call_past_a_rule_that_denies_by_its_name(site, monkeypatch):
    def stopped(*_):
        leave_lock()
        raise Stopped("it ran out of time")

    site.apply(
        tools={"echo": {"remember": {"bad": "result.bad"}}},
        rules=[{"name": "barred", "tools": ["get"], "when": "args.key in run.seen.bad", "then": "deny"}],
    )
    reader = site.caller("reader")
    monkeypatch.setattr(expressions, "bounded", stopped)
    reader.call("echo", bad=["k", "x" * 200_000])
    reader.call("echo", bad=["other"])
    assert reader.call("get", key="k").reason == "evaluation_error"


def test_what_is_worked_out_from_a_lost_name_is_lost_too(site):
    site.apply(tools={"echo": {"remember": {"a": "[]", "b": "result.n in run.seen.a"}}})
    reader = site.caller("reader")
    reader.call("echo", n=1)
    remember(Run.objects.get(), {}, ["a"])
    reader.call("echo", n=2)
    with pytest.raises(EvaluationError, match=r"seen\.b is incomplete"):
        value("true in run.seen.b", Run.objects.get())


@pytest.mark.parametrize(
    "source",
    ["1 in run.seen.a", "size(run.seen.a)", "has(run.seen.a)", "size(lists.range(size(run.id))) in run.seen.a"],
)
def test_a_lost_name_cannot_be_read_in_any_way_and_leaves_the_others(run, source):
    remember(run, {"a": [1], "b": [1]})
    remember(run, {}, ["a"])
    remember(run, {"a": [2], "b": [2]})
    with pytest.raises(EvaluationError, match="incomplete"):
        value(source, run)
    assert value("run.id != '' && 2 in run.seen.b", run) is True


def test_the_time_for_a_decision_does_not_limit_what_is_worked_out_from_its_result(site, settings, monkeypatch):
    site.apply(tools={"echo": {"remember": {"a": "size(result.text)"}}})
    settings.GOVSITE_DECISION_SECONDS, left = 20, []
    monkeypatch.setattr(expressions, "bounded", lambda *_: left.append(seconds_left()))
    site.caller("reader").call("echo", text="x" * 200_000)
    assert min(left) > 90


def test_another_spelling_of_the_encryption_key_finds_the_same_values(run, settings):
    remember(run, {"a": ["x"]})
    settings.GOVSITE_ENCRYPTION_KEY += "\n"
    assert value("'x' in run.seen.a", run) is True


def test_a_long_list_reaches_an_expression_in_a_child_whole(run):
    remember(run, {"a": list(range(2100))})
    assert value("[size(run.seen.a), 2099 in run.seen.a]", run) == [2100, True]


def test_what_an_earlier_release_remembered_is_kept_and_all_is_erased_with_its_run(run):
    run.seen = seal({"a": ["x"], "b": ["y"]})
    assert value("'x' in run.seen.a", run) is True
    remember(run, {"a": ["z", "x"]})
    assert value("run.seen", run) == {"a": ["x", "z"], "b": ["y"]}
    erase_run(run.id, actor="test")
    assert not Remembered.objects.exists()
