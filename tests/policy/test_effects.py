from datetime import UTC, datetime

import pytest

from gateway.policy.compiled import compile_policy
from gateway.policy.decisions import Allow, Facts, RunFacts
from gateway.policy.effects import MOST_REMEMBERED, Success, effects_of
from gateway.policy.written.specs import Snapshot

REMEMBER = {"names": "result.names", "known": "size(run.seen.names)"}
POLICY = compile_policy(
    Snapshot(
        servers={"bank": {"command": ["bank"]}},
        tools={
            "find": {"server": "bank", "mode": "read", "labels": ["untrusted"], "remember": REMEMBER},
            "pay": {"server": "bank"},
        },
        agents={"clerk": {}},
        preconditions={"found": {"tools": ["pay"], "after": "find"}},
    )
)
FIND = Allow(POLICY.tools["find"], {"query": "a"}, "read")


def after(result, **seen):
    facts = Facts(now=datetime(2030, 1, 1, tzinfo=UTC), run=RunFacts(seen=seen))
    return effects_of(POLICY, FIND, Success(agent="clerk", facts=facts, result=result))


def test_a_send_labels_its_run_and_is_observed_whatever_the_answer():
    effects = effects_of(POLICY, FIND)
    assert (effects.labels, len(effects.observed), effects.evidence, effects.seen) == (("untrusted",), 1, None, {})


def test_a_success_is_evidence_and_adds_each_value_once():
    effects = after({"names": ["b", 1, True, "1", "b"]}, names=["a", "b"])
    assert effects.evidence == {"args": {"query": "a"}, "result": {"names": ["b", 1, True, "1", "b"]}}
    assert repr(effects.seen["names"]) == "['a', 'b', 1, True, '1']"


def test_every_expression_sees_the_run_as_it_was_before_the_result():
    assert after({"names": ["b", "c"]}, names=["a"]).seen["known"] == [1]


def test_the_oldest_values_make_room():
    names = after({"names": ["new"]}, names=[str(n) for n in range(MOST_REMEMBERED)]).seen["names"]
    assert (len(names), names[0], names[-1]) == (MOST_REMEMBERED, "1", "new")


def test_an_expression_that_fails_is_named_and_costs_the_others_nothing():
    effects = after({})
    assert (effects.not_remembered, effects.seen) == (("names",), {"known": [0]})


@pytest.mark.parametrize("result", [{"names": [float("nan")]}, {"names": ["\ud800"]}])
def test_a_result_that_cannot_be_stored_is_no_evidence(result):
    assert after(result) == effects_of(POLICY, FIND)
