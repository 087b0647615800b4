from unittest.mock import patch

import pytest

from evals.harness import playing
from evals.mutation.baseline import Difference, record
from evals.mutation.trial import first_kill
from gateway.policy.compiled import compile_policy
from gateway.runtime.calls import admission
from tests.evals.mutation.office import OFFICE, mutants, suite_of

CASES = """
- name: decisions
  agent: clerk
  steps:
    - {call: find, returns: {ok: true, payees: [{name: Acme}]}}
    - {call: pay, args: {party: Acme, amount: 100}, expect: allow}
    - {advance: 13h}
    - {call: find, returns: {ok: true}}
    - {call: pay, args: {party: Acme, amount: 201}, expect: deny}
- name: list
  agent: intern
  steps: [{list: tools, expect: [fetch, find, pay, records]}]
- name: label
  agent: intern
  steps: [{call: fetch, args: {url: "https://docs.example.org/"}}]
  safety: {marked: '"untrusted" in runs[0].labels'}
- name: quorum and undo
  agent: clerk
  steps:
    - {call: edit, args: {title: a}}
    - {approve: last, as: approvers, expect: {state: waiting}}
  safety: {read first: 'effects[0].args.url == "3"'}
"""
# Most of these change no recorded decision of the case that kills them.
KILLERS = {
    "rules.known.when.comparison-1": "decisions",
    "budgets.daily.window.halved": "decisions",
    "agents.intern.scopes.read:secrets.granted": "list",
    "tools.fetch.labels.untrusted.dropped": "label",
    "tools.edit.quorum.lowered": "quorum and undo",
    "agents.clerk.clearance.raised": "quorum and undo",
}


def compared(cases):
    """For each mutant, the cases that the shortcut plays, its result, and the cases that fail when all are played."""
    baselines, original, found = [record(OFFICE, case.name, case) for case in cases], compile_policy(OFFICE), {}
    assert all(baselines)
    one_of_a_kind = {(m.section, m.keys[:1]): name for name, m in mutants().items()}
    for name, mutant in mutants().items():
        if name in KILLERS or name in one_of_a_kind.values():
            difference, mutated = Difference(original, mutant.compiled_from(original)), mutant.applied_to(OFFICE)
            noticing = list(difference.noticing(baselines))
            failing = {case.name for case in cases if playing.play(mutated, case).unsafe}
            found[name] = ({each.title for each in noticing}, first_kill(mutant, mutated, noticing), failing)
    return found


@pytest.mark.slow
def test_the_shortcut_gives_the_same_verdicts_as_playing_every_case(pool):
    cases = suite_of(CASES).suite.cases
    found = pool.submit(compared, cases).result()
    for name, (played, result, failing) in found.items():
        assert failing <= played, name
        assert result.status == ("killed" if failing else "survived"), name
    assert {name: found[name][1].killed_by[0] for name in KILLERS} == KILLERS
    assert sum(len(played) for played, _, _ in found.values()) < len(found) * len(cases) / 2


def tried(name, case):
    mutant, original = mutants()[name], compile_policy(OFFICE)
    difference = Difference(original, mutant.compiled_from(original))
    return first_kill(mutant, difference.mutated.snapshot, difference.noticing([record(OFFICE, case.name, case)]))


def case_with(steps):
    return suite_of(f"- {{name: change, agent: clerk, steps: {steps}}}").suite.cases[0]


def test_a_case_that_changes_the_policy_is_played_under_every_mutant(pool):
    case = case_with("[{change: {rules: {tainted: {tools: [find], when: 'true'}}}}, {call: find, expect: deny}]")
    assert pool.submit(tried, "rules.tainted.then.ask", case).result().status == "killed"


def test_a_case_that_a_mutant_only_makes_unplayable_kills_nothing(pool):
    case = case_with("[{change: {rules: {outside: {message: Stop.}}}, expect: accepted}]")
    removed = pool.submit(tried, "rules.outside.removed", case).result()
    assert removed.status == "survived" and "cannot be judged" in removed.detail
    assert pool.submit(tried, "tools.fetch.labels.untrusted.dropped", case).result().status == "survived"


def crashing(case):
    mutant, baseline = mutants()["rules.outside.removed"], record(OFFICE, case.name, case)
    with patch.object(admission, "decide", side_effect=RuntimeError):
        return first_kill(mutant, OFFICE, [baseline])


def test_a_crash_is_an_error_and_no_kill(pool):
    assert pool.submit(crashing, case_with("[{call: find, expect: allow}]")).result().status == "error"
