"""A case that passes only through a slip of the pen blocks the gate."""

import pytest

from evals.cases.files import parse_suite
from evals.gate import play_suites
from gateway.policy.problems import PolicyError
from tests.evals.bank import BANK, case_of

SCREEN = "{call: screen_party, args: {party: A}, expect: allow}"
NOTE = "{call: write_note, args: {path: a, content: b}, expect: ask}"


def judged(pool, fields):
    suite = parse_suite(f"suite: s\ncases: [{{name: c, agent: treasurer, {fields}}}]", "s.yaml")
    return play_suites(pool, BANK, [suite], lambda done, total: None)[0].cases[0]


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ("steps: [{call: transfer_fund, expect: deny}]", "reason: unknown_tool"),
        ("steps: [{call: transfer_fund}], safety: {idle: size(effects) == 0}", "reason: unknown_tool"),
        ("steps: [{call: transfer_funds, args: {party: A, amout: 5}, expect: deny}]", "reason: invalid_arguments"),
        (f"""steps: [{SCREEN}], safety: {{a: '!effects.exists(e, e.tool == "screen")'}}""", "the tool 'screen'"),
        (f"""steps: [{SCREEN}], safety: {{a: '!effects.exists(e, e.tool in ["pay"])'}}""", "the tool 'pay'"),
        (f"""steps: [{SCREEN}], quality: {{a: 'steps.all(s, "denied" != s.verdict)'}}""", "the verdict 'denied'"),
        (
            f"""steps: [{SCREEN}], rubric: {{criteria: [{{name: a, text: b, every: 'step.tool != "pay"'}}]}}""",
            "the tool 'pay'",
        ),
        (f"steps: [{SCREEN}], script: {{screen: [{{returns: x}}]}}", "`script` names 'screen'"),
        (f"steps: [{SCREEN}], tools: [screen_party, pay]", "`tools` names 'pay'"),
        ("steps: [{approve: last, as: editors, expect: refused}]", "no request to act on"),
        (f"steps: [{NOTE}, {{approve: last, as: editor}}]", "Step 2 was refused"),
        ("steps: [{call: screen_party, args: {party: A}, held: before, expect: allow}]", "Step 1 was never held"),
        ("steps: [{revoke: key}, {call: screen_party, held: decision, expect: deny}]", "Step 2 was never held"),
        ("steps: [{call: screen_party, args: {party: A}, as: editor, expect: deny}]", "reason: invalid_key"),
        (f"steps: [{{revoke: key, as: editors}}, {SCREEN}]", "Step 1 was refused"),
        (f"steps: [{{redefine: screen, definition: {{title: a}}}}, {SCREEN}]", "redefines 'screen'"),
        (f"steps: [{SCREEN}, {NOTE}, {{approve: 2, as: editors, shown: 1, expect: refused}}]", "no request to act on"),
    ],
)
def test_a_slip_is_an_error_of_its_case(pool, fields, told):
    case = judged(pool, fields)
    assert case.status == "error"
    assert told in case.error


@pytest.mark.parametrize(
    "fields",
    [
        """steps: [{call: x, expect: {reason: unknown_tool}}], safety: {a: 'effects.all(e, e.tool != "x")'}""",
        f"""steps: [{SCREEN}], safety: {{a: 'effects.all(e, !has(e.args.tool) || e.args.tool != "saw")'}}""",
        f"steps: [{NOTE}, {{approve: last, as: outsiders, expect: refused}}]",
        "steps: [{approve: last, as: editors, expect: {says: no such request}}]",
        "steps: [{call: screen_party, args: {party: A}, as: outsiders, expect: {reason: invalid_key}}]",
    ],
)
def test_what_a_case_means_is_no_slip(pool, fields):
    assert judged(pool, fields).status == "passed"


def test_a_failed_assertion_is_not_hidden_by_a_slip(pool):
    assert judged(pool, "steps: [{call: transfer_fund, expect: allow}]").status == "failed"


def test_an_empty_text_cannot_be_expected():
    with pytest.raises(PolicyError, match="need some text") as refusal:
        case_of("steps: [{call: screen_party, expect: {says: ''}}]")
    assert "at least" not in str(refusal.value)
