from datetime import UTC, datetime, timedelta

import pytest

from gateway.policy.cel.expressions import Bindings
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.preconditions import Precondition
from gateway.policy.decisions import Facts, RunFacts
from gateway.policy.history import Earlier, NoHistory
from gateway.policy.written.specs import PreconditionSpec, Snapshot

NOW = datetime(2026, 12, 1, tzinfo=UTC)
TOOLS = compile_policy(
    Snapshot(
        servers={"bank": {"command": ["bank"]}, "other": {"command": ["other"]}},
        tools={
            "screen": {"server": "bank"},
            "alias": {"server": "bank", "remote_name": "screen"},
            "namesake": {"server": "other", "remote_name": "screen"},
            "look_up": {"server": "bank"},
        },
    )
).tools


class OneCall(NoHistory):
    def __init__(self, key, earlier):
        self.calls = {("run", key): earlier}

    def latest(self, run, key):
        return self.calls.get((run, key))


def precondition(after="screen", **fields):
    spec = PreconditionSpec(**{"after": after, "match": {"party": "name"}} | fields)
    return Precondition("screen_first", spec, TOOLS[after])


def ago(seconds):
    return None if seconds is None else NOW - timedelta(seconds=seconds)


def denial(guard, own=None, earlier=None, *, started=10, finished=5, arrived=None, result=(), failed=False):
    own, earlier = {"party": "A"} if own is None else own, {"name": "A"} if earlier is None else earlier
    evidence = None if failed else {"args": earlier, "result": dict(result)}
    call = Earlier(started_at=ago(started), finished_at=ago(finished), evidence=evidence)
    history = OneCall(guard.key_of_earlier(earlier), call)
    facts = Facts(now=NOW, run=RunFacts(id="run"), history=history, arrived=ago(arrived))
    return guard.check(own, Bindings(args=own), facts)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ({}, None),
        ({"finished": None, "failed": True}, "precondition_unfinished"),
        ({"finished": 5, "arrived": 6}, "precondition_unfinished"),
        ({"finished": 5, "arrived": 5}, "precondition_unfinished"),
        ({"failed": True}, "precondition_failed"),
        ({"started": 60}, None),
        ({"started": 61, "finished": 1}, "precondition_stale"),
        ({"started": 100, "finished": 99, "arrived": 98}, "precondition_stale"),
    ],
)
def test_the_earlier_call_must_have_succeeded_before_this_one_arrived_and_started_within_the_limit(call, reason):
    assert getattr(denial(precondition(within="1m"), **call), "reason", None) == reason


@pytest.mark.parametrize(
    ("own", "earlier", "matches"),
    [
        (1, 1.0, True),
        ({"a": [2.0], "b": 1}, {"b": 1, "a": [2]}, True),
        (1, True, False),
        (1, "1", False),
        (2**53 + 1, float(2**53), False),
        ("a", "A", False),
        (None, None, False),
    ],
)
def test_matched_arguments_are_compared_as_json_values(own, earlier, matches):
    assert (denial(precondition(), {"party": own}, {"name": earlier}) is None) == matches


@pytest.mark.parametrize(("own", "earlier"), [({}, {}), ({"party": "A", "PARTY": "B"}, {"name": "A"})])
def test_an_argument_that_is_missing_or_given_twice_matches_nothing(own, earlier):
    assert denial(precondition(), own, earlier).reason == "precondition_missing"


def test_a_path_through_a_list_matches_all_of_its_items():
    guard, earlier = precondition(match={"legs[].to": "query.names"}), {"query": {"names": ["A", "B"]}}
    assert denial(guard, {"legs": [{"to": "A"}, {"to": "B"}]}, earlier) is None
    for legs in ([{"to": "A"}, {"to": "B"}, {"to": "C"}], [{"to": "A"}, {"to": "B"}, {}], "A"):
        assert denial(guard, {"legs": legs}, earlier).reason == "precondition_missing"


def test_a_call_counts_under_any_name_of_the_tool_and_for_no_other_tool_or_argument():
    keys = {name: precondition(name).key_of_earlier({"name": "A"}) for name in TOOLS}
    assert [name for name, key in keys.items() if key == keys["screen"]] == ["alias", "screen"]
    assert precondition(match={"party": "note"}).key_of_earlier({"note": "A"}) != keys["screen"]


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ({"status": "private hit", "version": 1}, "is_clear"),
        ({"status": "clear", "version": 1}, "a_current_list"),
        ({"status": "clear", "version": "private"}, "evaluation_error"),
        ({"private": "clear"}, "evaluation_error"),
    ],
)
def test_the_first_unmet_requirement_is_the_reason_and_no_value_is_quoted(result, reason):
    require = {"is_clear": 'earlier.result.status == "clear"', "a_current_list": "earlier.result.version > 1"}
    guard = precondition(require=require, cite="Section 1")
    denied = denial(guard, {"party": "private"}, {"name": "private"}, result=result)
    assert (denied.reason, denied.rule, denied.cite) == (reason, "screen_first", "Section 1")
    assert "private" not in denied.message
