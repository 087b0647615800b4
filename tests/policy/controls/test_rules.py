from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.policy.cel.expressions import Bindings, EvaluationError
from gateway.policy.controls.rules import Rule, worth_trying
from gateway.policy.written.specs import RuleSpec

FALSE = ["args.n > 5", "args.n > 6 // a comment", "args.n > 5 ? true : false", "args.items.exists(x, x > 9)"]
# True, an error, and values that are not booleans.
OTHER = ["args.n == 1", "args.missing > 1", "args.n", "args.text", "args.nothing", "args.items", "1 / (args.n - 1) > 0"]


def bindings():
    return Bindings(args={"n": 1, "text": "", "nothing": None, "items": [1]}, now=datetime.now(UTC))


def rules_of(conditions):
    return [Rule(f"r{n}", RuleSpec(when=when, then="deny")) for n, when in enumerate(conditions)]


def is_false(rule):
    try:
        return not rule.matches(bindings())
    except EvaluationError:
        return False


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FALSE), min_size=2, max_size=30), st.sampled_from(OTHER), st.integers(0, 30))
def test_a_rule_that_matches_or_fails_is_never_passed_over(conditions, other, place):
    rules = rules_of([*conditions[:place], other, *conditions[place:]])
    [telling] = [rule for rule in rules if not is_false(rule)]
    assert telling in worth_trying(rules, bindings())


def test_rules_that_do_not_match_are_passed_over_together():
    assert list(worth_trying(rules_of(FALSE * 10), bindings())) == []
