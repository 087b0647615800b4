"""An expression is evaluated here only if that is quick, and answers the same in a child."""

import sys
import time
from datetime import UTC, datetime

import pytest

from gateway.costs import bounded
from gateway.costs.ahead import Ahead, NotYet, Stopped, Stretch, grows_with, worked_out
from gateway.policy.cel import expressions
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression

ENDLESS = range(10**10)
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def under_lock(transaction, seconds=60):
    """Its answer, and how often it left the lock."""
    ahead, trips = Ahead(time.monotonic() + seconds), 0
    while True:
        try:
            return ahead.run(lambda _: transaction(), None), trips
        except NotYet as not_yet:
            trips += 1
            ahead.work_out(not_yet.work, not_yet.inputs)


def outcome(source, **args):
    try:
        return Expression(source).value(Bindings(args=args, lists={"a": ("x", 1)}, now=NOW))
    except EvaluationError as error:
        return str(error)


@pytest.mark.parametrize(
    ("source", "args", "trips"),
    [
        ("args.amount > 100 || args.text.startsWith('a')", {"amount": 1, "text": "b" * 50_000}, 0),
        ("args.paths.all(p, under(p, '/srv'))", {"paths": ["/srv/a"] * 20, "content": "x" * 50_000}, 0),
        ("links(args).all(l, lists.a.exists(d, host(l) == d))", {"text": "See https://example.org. " * 30}, 0),
        ("shell_reads(args.command) && sql_reads(args.q, 'postgres')", {"command": "ls -l", "q": "select 1"}, 0),
        ("args.text.matches('AKIA[0-9A-Z]{16}')", {"text": "ab" * 10_000}, 0),
        ("args.text.matches('a[ab]{900}c')", {"text": "ab" * 10_000}, 1),
        ("size(args.n) > 0", {"n": [1] * 5000}, 1),
        ("size(links(args)) > 0 || true", {"text": "word " * 10_000}, 1),
        ("args.n.all(x, args.text.lowerAscii() != '')", {"n": [1] * 500, "text": "x" * 50_000}, 1),
        ("size(args.text.replace('a', args.text)) > 0", {"text": "a" * 5000}, 1),
        ("size(lists.range(args.n)) > 0", {"n": 5}, 1),
        (f"cel.bind(a, args.text, {'cel.bind(a, a + a, ' * 9}size(a){')' * 10} > 0", {"text": "x" * 30_000}, 1),
    ],
)
def test_only_what_may_be_costly_leaves_the_lock(source, args, trips):
    answer, taken = under_lock(lambda: outcome(source, **args))
    assert (isinstance(answer, bool), taken) == (True, trips)


@pytest.mark.parametrize(
    "source",
    [
        "[args.n in lists.a, 'y' in lists.a, args.n / 2.0, {'k': null}]",
        "args.missing",
        "host(args.text)",
        "links(args).map(l, l + string(now))",
        "now",
        "args.text in lists.missing",
    ],
)
def test_a_child_gives_the_same_answer(source, monkeypatch):
    here = outcome(source, n=1.0, text="a b example.org")
    monkeypatch.setattr(expressions._Program, "_is_quick", lambda *_: False)
    assert repr(outcome(source, n=1.0, text="a b example.org")) == repr(here)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_an_expression_that_needs_too_much_memory_fails():
    assert "200 MB" in outcome("size(args.text.replace('a', args.text))", text="a" * 20_000)


@pytest.mark.parametrize(("processor", "seconds", "why"), [(0.05, 60, "of the processor"), (20, 0.05, "out of time")])
def test_native_work_is_ended_at_either_limit_of_time(monkeypatch, processor, seconds, why):
    monkeypatch.setattr(bounded, "PROCESSOR_SECONDS", processor)
    with pytest.raises(Stopped, match=why):
        under_lock(lambda: worked_out(bounded.bounded, sum, ENDLESS), seconds)


def test_an_answer_serves_only_the_very_same_inputs():
    shown, inputs = grows_with(0)(lambda value: repr(value[0])), iter([1, 1.0, True, 1.0])
    assert under_lock(lambda: shown([next(inputs), "x" * 200_000])) == ("1.0", 3)


def test_an_answer_about_an_earlier_time_serves_only_until_the_deadline():
    ahead, later = Ahead(time.monotonic() + 60), NOW.replace(year=2031)
    ahead.work_out(str, (NOW,))
    assert ahead.run(lambda _: worked_out(str, later), None) == str(NOW)
    ahead.deadline = 0
    assert ahead.run(lambda _: worked_out(str, later), None) == str(later)


def test_a_function_that_runs_out_of_memory_is_not_taken_to_have_answered(monkeypatch):
    def starved(*_, **__):
        raise MemoryError

    monkeypatch.setattr("sqlglot.parser.Parser.parse", starved)
    with pytest.raises(MemoryError):
        outcome("sql_reads('select 17', 'postgres')")


def test_many_quick_steps_leave_the_lock_together():
    def steps():
        stretch, until = Stretch(), time.thread_time() + 0.05
        while time.thread_time() < until:
            stretch.step()

    assert under_lock(lambda: worked_out(steps)) == (None, 1)
