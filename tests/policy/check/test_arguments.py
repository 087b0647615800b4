"""A null that the schema allows is pointed out just where it makes an expression fail."""

import re

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from tests.policy.check.test_guards import draft, only, rule
from tests.policy.examples import decision

NUMBER = {"type": ["integer", "null"]}
SCHEMA = {
    "type": "object",
    "properties": {
        "limit": NUMBER,
        "text": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "flag": {"enum": [True, False, None]},
        "sizes": {"type": ["array", "null"], "items": NUMBER},
        "page": {"type": ["object", "null"], "properties": {"size": {"type": "integer"}}},
    },
}
NULLS = dict.fromkeys(SCHEMA["properties"])


def reason(when, arguments):
    return decision(compile_policy(draft(schema=SCHEMA, rules=rule(when, then="deny"))), arguments).reason


def test_the_guard_that_the_warning_names_covers_absent_null_and_a_number():
    when = "has(args.limit) && args.limit > 100"
    warning = only(draft(schema=SCHEMA, rules=rule(when)))
    assert warning.warning
    assert reason(when, {"limit": None}) == "evaluation_error"
    mended = f"{re.search('`(.*)`', warning.message)[1]} && args.limit > 100"
    assert check(draft(schema=SCHEMA, rules=rule(mended))) == []
    policy = compile_policy(draft(schema=SCHEMA, rules=rule(mended, then="deny")))
    calls = [{}, {"limit": None}, {"limit": 100}, {"limit": 101}]
    assert [decision(policy, call).verdict for call in calls] == ["ask", "ask", "ask", "deny"]
    assert reason(mended, {"limit": 101}) != "evaluation_error"


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.?limit.orValue(0) > 100", NULLS),
        ("has(args.limit) && args.limit + 1 == 2", NULLS),
        ("has(args.limit) && args.limit != 5 && args.limit > 1", NULLS),
        ("has(args.limit) && (args.limit != null || args.limit > 1)", NULLS),
        ('has(args.text) && args.text.startsWith("a")', NULLS),
        ('has(args.text) && under(args.text, "/srv")', NULLS),
        ("has(args.flag) && args.flag", NULLS),
        ("has(args.sizes) && 1 in args.sizes", NULLS),
        ("has(args.sizes) && args.sizes.all(n, n == 1)", NULLS),
        ("has(args.sizes) && args.sizes != null && args.sizes.all(n, n > 1)", {"sizes": [None]}),
        ("has(args.page) && has(args.page.size)", NULLS),
    ],
)
def test_a_null_that_makes_an_expression_fail_is_warned_of(when, arguments):
    assert reason(when, arguments) == "evaluation_error"
    assert "can send null" in only(draft(schema=SCHEMA, rules=rule(when))).message


@pytest.mark.parametrize(
    "when",
    [
        "!has(args.limit) || args.limit == null || args.limit <= 100",
        "args.?limit.orValue(null) != null && args.limit > 100",
        "has(args.limit) && type(args.limit) == int && args.limit > 100",
        "has(args.limit) && (null == args.limit ? 0 : args.limit) > 100",
        "has(args.limit) && (args.limit == 5 || args.limit in [1, 2])",
        "has(args.text) && size(links(args.text) + domains(args.text)) > 0",
        "has(args.sizes) && args.sizes != null && args.sizes.all(n, n == null || n > 1)",
    ],
)
def test_a_null_that_is_provided_for_is_not(when):
    assert reason(when, NULLS) != "evaluation_error"
    assert check(draft(schema=SCHEMA, rules=rule(when))) == []


def test_a_cost_that_can_be_null_is_warned_of():
    budgets = {"b": {"limit": 5, "cost": "args.?limit.orValue(1)"}}
    assert "can send null" in only(draft(schema=SCHEMA, budgets=budgets)).message
