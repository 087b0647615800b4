"""A call of a write tool that only reads."""

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.undo import decide_own
from gateway.policy.written.specs import RuleSpec
from tests.policy.examples import WRITE, decision, policy, snapshot

LOOKS = WRITE | {"read_when": 'args.title == "look"'}
LOOK = {"title": "look"}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (LOOK, "read"),
        ({"title": "change"}, "write_needs_approval"),
        ({}, "write_needs_approval"),
        ({"title": "look\0change"}, "write_needs_approval"),
        (LOOK | {"Title": "change"}, "write_needs_approval"),
    ],
)
def test_a_call_is_a_read_only_if_the_condition_is_true_beyond_doubt(arguments, reason):
    decided = decision(policy(tool=LOOKS), arguments)
    assert (decided.reason, decided.tool.spec.mode) == (reason, "read" if reason == "read" else "write")


@pytest.mark.parametrize("source", ["args.title ==", "args.title", 'agent.name == "bot"'])
def test_a_condition_that_cannot_be_used_makes_no_call_a_read(source):
    assert decision(policy(tool=WRITE | {"read_when": source}), LOOK).verdict == "ask"


def test_scopes_and_tiers_hold_as_ever():
    assert decision(policy(tool=LOOKS, agent={"scopes": ["read:issue"]}), LOOK).reason == "missing_scope"
    assert decision(policy(tool=LOOKS | {"tier": 4}, agent={"clearance": 4}), LOOK).reason == "tier_4"


def test_rules_hold_as_ever_and_see_the_mode_of_the_call():
    rules = {"reads": RuleSpec(when='tool.mode == "read"', then="deny")}
    guarded = compile_policy(snapshot(tool=LOOKS).model_copy(update={"rules": rules}))
    assert [decision(guarded, each).verdict for each in (LOOK, {"title": "change"})] == ["deny", "ask"]


def test_the_gateway_reads_a_target_with_such_a_tool_only_by_a_call_that_is_a_read():
    decided = [decide_own(policy(tool=LOOKS), "issue", each, reading=True) for each in (LOOK, {"title": "change"})]
    assert [each.verdict for each in decided] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("tool", "said", "warning"),
    [
        (WRITE | {"read_when": "args.title =="}, "not a valid expression", False),
        (WRITE | {"read_when": 'args.titel == "look"'}, "Did you mean title?", False),
        (WRITE | {"read_when": "size(run.labels) == 0"}, "To go by run, add an ask rule", False),
        ({"read_when": "true"}, "only for a tool with mode write", True),
    ],
)
def test_the_check_says_why_a_condition_cannot_work(tool, said, warning):
    (problem,) = [each for each in check(snapshot(tool=tool)) if each.place[-1] == "read_when"]
    assert said in problem.message and problem.warning is warning
