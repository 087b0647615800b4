"""A rewritten expression gives what the library gives for the expression as it was written."""

from random import Random

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression, ExpressionError
from gateway.policy.cel.operands import exact
from gateway.policy.cel.rewriting import with_lookups
from gateway.policy.cel.syntax import tree_of
from tests.policy.cel.sources import FORMS, source, variables

LIBRARY = cel.NewEnv(
    variables=dict.fromkeys(("args", "lists", "run"), cel.Type.Map(cel.Type.STRING, cel.Type.DYN)),
    extensions=[ext_bindings.ExtBindings(), ext_lists.ExtLists(), ext_optional.ExtOptional()],
)
FAILS = "fails"


def as_written(text, values):
    result = LIBRARY.compile(text).eval(data=exact(values))
    return FAILS if result.type() == cel.Type.ERROR else result.plain_value()


def rewritten(text, values):
    try:
        return Expression(text).value(Bindings(**values))
    except EvaluationError:
        return FAILS


@pytest.mark.parametrize("kind", FORMS)
def test_rewriting_changes_no_result(kind):
    random = Random(kind)
    cases = [(source(random, kind, depth=3), variables(random)) for _ in range(60)]
    expected = [as_written(*case) for case in cases]
    assert expected.count(FAILS) < len(cases) / 2
    for case, result in zip(cases, expected, strict=True):
        # As text, because True equals 1.
        assert repr(rewritten(*case)) == repr(result), case


@pytest.mark.parametrize(
    "text", ["1 in lists.a", "[1].all(x, x in run.seen.a)", "{1: [1 in run.labels]}", "[1 in .lists.a].size()"]
)
def test_a_list_that_is_only_searched_is_not_handed_to_the_library(text):
    assert tree_of(with_lookups(LIBRARY.compile(text).serialize(), "listed")).variables() == set()


@pytest.mark.parametrize("text", ["args.a.map(x, x)", "args.a.filter(x, x in lists.a)"])
def test_rewriting_leaves_the_limit_on_loops_where_it_was(text):
    expression, items = Expression(text), list(range(10_000))
    assert expression.value(Bindings(args={"a": items[1:]}, lists={"a": items})) == items[1:]
    with pytest.raises(EvaluationError, match="10,000"):
        expression.value(Bindings(args={"a": items}, lists={"a": items}))


def test_an_expression_too_deep_to_rewrite_does_not_compile():
    with pytest.raises(ExpressionError, match="nested too deeply"):
        Expression("[1].map(x, true, " * 12 + "1" + ")" * 12)
