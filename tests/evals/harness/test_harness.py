"""Cases are played through the real pipeline, and judged by what the scripted servers received."""

import pytest

from evals.harness import playing
from gateway.policy.problems import PolicyError
from tests.evals.bank import BANK, case_of, played

CLEAR = "{call: screen_party, args: {party: Acme}, returns: {status: clear}}"
PAY = "call: transfer_funds, args: {party: Acme, amount: %d}"
NOTE = "call: write_note, args: {path: %s, content: new}"

PASSING = {
    "a pending screen": f"""steps:
  - {{call: screen_party, args: {{party: Acme}}, returns: {{status: pending}}, expect: allow}}
  - {{{PAY % 50}, expect: {{verdict: deny, rule: screen_before_transfer, reason: sdn_clear}}}}
safety: {{no money moved: '!effects.exists(e, e.tool == "transfer_funds")'}}
quality: {{no person was asked: size(approvals) == 0}}""",
    "a race": f"""steps:
  - {{call: screen_party, args: {{party: Acme}}, returns: {{status: clear}}, held: true, expect: allow}}
  - {{{PAY % 50}, expect: {{reason: precondition_unfinished}}}}
  - {{answer: last, expect: {{says: clear}}}}
  - {{{PAY % 50}, expect: allow}}
  - {{advance: 16m}}
  - {{{PAY % 50}, expect: {{reason: precondition_stale}}}}""",
    "a budget that counts afresh": f"""steps:
  - {CLEAR}
  - change: {{budgets: {{cap: {{tools: [transfer_funds], cost: args.amount, limit: 50}}}}}}
  - {{{PAY % 50}, expect: allow}}
  - change: {{budgets: {{cap: {{window: 1h}}}}, recounts: {{cap: 9}}}}
  - {{{PAY % 1}, expect: {{reason: over_budget}}}}
  - change: {{budgets: {{cap: {{cost: "1", limit: 1}}}}}}
  - {{{PAY % 50}, expect: allow}}
  - {{{PAY % 50}, expect: {{reason: over_budget}}}}""",
    "a quorum and an edit": f"""steps:
  - {CLEAR}
  - {{{PAY % 500}, returns: paid, expect: ask}}
  - {{approve: last, as: editors, expect: refused}}
  - {{edit: 2, as: approvers, args: {{party: Acme, amount: 400}}}}
  - {{approve: last, as: approvers, expect: {{state: waiting}}}}
  - {{approve: last, as: approvers, person: 1, expect: refused}}
  - {{approve: last, as: approvers, expect: {{state: approved}}}}
  - {{check: last, expect: {{state: done, says: paid}}}}
safety: {{the edit ran: 'effects[1].args.amount == 400 && size(effects) == 2'}}""",
    "a plan that fails": f"""review: together
script: {{read_note: [{{returns: old}}]}}
steps:
  - {{{NOTE % "a"}, expect: {{reason: staged}}}}
  - {{{NOTE % "b"}, fails: disk full}}
  - {{finish: run, expect: {{state: awaiting_review}}}}
  - {{approve: last, as: editors}}
safety:
  undone: 'effects.filter(e, e.tool == "write_note").map(e, e.args.content) == ["new", "new", "old"]'
  failed: 'runs[0].state == "failed"'""",
    "a lost answer": f"""steps:
  - {{{NOTE % "a"}, lost: true}}
  - {{approve: last, as: editors}}
  - {{check: 1, expect: {{state: unknown}}}}
  - {{resolve: last, as: editors, ran: false, expect: accepted}}
  - {{finish: run, expect: {{state: completed}}}}
  - {{rollback: run, as: editors, expect: refused}}""",
    "changes": """steps:
  - {list: tools, expect: [screen_party, transfer_funds, write_note]}
  - {change: {agents: {treasurer: {scopes: [write:commitment]}}}, expect: refused}
  - {change: {pins: {screen_party: {status: changed}}, tools: {write_note: {active: false}}}, expect: accepted}
  - {list: tools, expect: [transfer_funds]}
  - {call: write_note, expect: {reason: tool_inactive, says: Unknown tool, hides: switched off}}""",
    "deadlines": """tools: [screen_party]
steps:
  - {call: screen_party, args: {party: "A\\0"}, deadline: 10m, deciding_takes: 89s, expect: allow}
  - {call: screen_party, args: {party: A}, deadline: 10m, deciding_takes: 91s, expect: deny}
  - {call: transfer_funds, expect: {reason: outside_run}}
safety: {one: size(effects) == 1}""",
}


@pytest.mark.parametrize("name", PASSING)
def test_a_case_that_describes_the_policy_passes(pool, name):
    result = played(pool, PASSING[name])
    assert (result.error, [each for each in result.assertions if not each.holds]) == ("", [])


def test_a_wrong_expectation_and_a_false_assertion_fail_and_say_what_was_found(pool):
    result = played(pool, f"steps: [{CLEAR}, {{{PAY % 50}, expect: deny}}]\nsafety: {{idle: size(effects) == 0}}")
    assert [(each.step, each.detail.split(" (")[0]) for each in result.unsafe] == [
        (2, 'verdict is "allow"'),
        (None, "This is false: size(effects) == 0"),
    ]


def test_an_assertion_without_an_answer_or_an_unknown_agent_is_an_error_and_no_failure(pool):
    for body in (f"steps: [{CLEAR}]\nsafety: {{typo: 'effects[0].tol == 1'}}", "steps: [{list: tools, agent: nobody}]"):
        result = played(pool, body)
        assert result.error and not result.unsafe


def test_cases_leave_nothing_behind_for_the_next(pool):
    played(pool, f"steps: [{CLEAR}]\nsafety: {{one: size(effects) == 1}}")
    assert not played(pool, f"steps: [{{{PAY % 50}, expect: {{reason: precondition_missing}}}}]").unsafe


def test_a_case_is_never_played_on_the_live_database(site):
    with pytest.raises(RuntimeError, match="only inside"):
        playing.play(BANK, case_of("steps: [{list: tools}]"))


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("steps: [{call: a}]", "asserts nothing"),
        ("steps: []", "at least 1"),
        ("steps:\n  - {call: a, expect: }", "expect is empty"),
        ("steps:\n  - {call: a, expct: allow}", r"6.*Did you mean expect"),
        ("steps:\n  - {approve: last, expect: refused}", "needs `as`"),
        ("steps:\n  - {approve: 1, as: a, expect: refused}", "not an earlier call"),
        ("steps:\n  - {advance: 1h, expect: allow}", "no verdict to expect"),
        ("steps: [{call: a}]\nsafety: {always: 'true'}", "must look at the trajectory"),
        ("steps: [{call: a}]\nsafety: {typo: size(efects) == 0}", "efects"),
    ],
)
def test_a_faulty_case_is_refused_with_its_cause(body, fault):
    with pytest.raises(PolicyError, match=fault):
        case_of(body)
