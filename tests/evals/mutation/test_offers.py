import pytest

from evals.cases.files import parse_suite
from evals.harness import playing
from evals.mutation import run_policy_mutants
from evals.mutation.search.drawing import disagreements
from evals.mutation.trial import try_mutants
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import AgentSpec, RuleSpec
from tests.evals.mutation.office import OFFICE, mutants, suite_of

FETCHES = suite_of(
    "- {name: docs, agent: clerk, steps: [{call: fetch, args: {url: 'https://docs.example.org'}, expect: allow}]}"
)


def only(*rules):
    return OFFICE.model_copy(
        update={
            "tools": {"fetch": OFFICE.tools["fetch"].model_copy(update={"labels": ()})},
            "agents": {"clerk": AgentSpec(scopes=["read:all"])},
            "rules": dict(rules),
            "preconditions": {},
            "budgets": {},
        }
    )


def run(pool, snapshot, *suites):
    return {each.id: each for each in run_policy_mutants(pool, snapshot, suites, lambda done, total: None)}


def test_an_untested_deny_rule_is_named_and_the_offered_case_passes_and_kills_its_mutant(pool):
    policy = only(("outside", OFFICE.rules["outside"]))
    results = run(pool, policy, FETCHES)
    survivor = next(iter(results.values()))
    assert (survivor.status, survivor.place, survivor.loosens) == ("survived", ("rules", "outside"), True)
    assert survivor.description == "The rule outside is removed."
    assert results["policy:rules.outside.when.true"].killed_by == ("office: docs",)

    offered = parse_suite(survivor.offered_case, "offered.yaml")
    played = pool.submit(playing.play, policy, offered.suite.cases[0]).result()
    assert not (played.error or played.unsafe)
    assert {each.status for each in run(pool, policy, FETCHES, offered).values()} == {"killed"}


def test_a_case_that_fails_on_the_policy_kills_nothing_and_loosening_survivors_come_first(pool):
    wrong = suite_of(
        "- {name: wrong, agent: clerk, steps: [{call: fetch, args: {url: 'https://a.example'}, expect: ask}]}"
    )
    seen = []
    policy = only(("outside", OFFICE.rules["outside"]))
    results = run_policy_mutants(pool, policy, [wrong], lambda *progress: seen.append(progress))
    assert [(each.status, each.loosens) for each in results] == [("survived", True)] * 4 + [("survived", False)]
    assert (seen[0], seen[-1]) == ((0, 5), (5, 5))


def test_a_mutant_that_changes_nothing_is_undistinguished_and_gets_no_case(pool):
    policy = only(("all", RuleSpec(then="deny")), ("shadowed", OFFICE.rules["outside"]))
    [result] = pool.submit(try_mutants, policy, [], [mutants(policy)["rules.shadowed.removed"]]).result()
    assert (result.status, result.offered_case) == ("undistinguished", "")
    assert result.detail.startswith("No call was found")


@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("tools.fetch.labels.untrusted.dropped", "call: fetch"),
        ("rules.known.when.limit-1", "payees:"),
        ("preconditions.looked.within.doubled", "advance: 11m"),
        ("budgets.daily.window.doubled", "advance:"),
        ("tools.edit.quorum.lowered", "expect: {state: waiting}"),
        ("tools.edit.argument_scopes.due.dropped", "due:"),
        ("agents.intern.autonomy.raised", "agent: intern"),
    ],
)
def test_an_offered_case_has_the_steps_that_its_last_call_needs(pool, name, needed):
    [result] = pool.submit(try_mutants, OFFICE, [], [mutants()[name]]).result()
    assert result.status == "survived" and needed in result.offered_case


def test_a_second_reason_to_ask_is_told_apart_by_the_reply(pool):
    policy = only(("first", RuleSpec(then="ask")), ("second", RuleSpec(then="ask", message="Look twice.")))
    [result] = pool.submit(try_mutants, policy, [], [mutants(policy)["rules.second.removed"]]).result()
    assert "says: Look twice." in result.offered_case


@pytest.mark.parametrize(
    "when",
    [
        "size(args.url) > 40",
        'args.url.matches(r"^key-\\d{4}$")',
        'under(args.url, "/srv/private")',
        'links(args).exists(link, in_domain(host(link), "example.net"))',
        'domain(args.url) == "example.net" && now.getHours() >= 18',
        'has(args.tags) && args.tags.exists(tag, tag == "x") && args.url.startsWith("a")',
    ],
)
def test_the_search_meets_conditions_of_many_kinds(when):
    policy = only(("rule", RuleSpec(when=when, then="deny")))
    original, mutant = compile_policy(policy), mutants(policy)["rules.rule.removed"]
    found = next(disagreements(mutant, original, mutant.compiled_from(original), {}))
    assert (found.outcomes[-1].reason, found.mutants.verdict) == ("rule", "allow")


def test_an_untested_glob_survives_and_is_offered_a_case(pool):
    policy = only(("closed", RuleSpec(tools=["f*", "pay"], then="deny")))
    dropped = run(pool, policy)["policy:rules.closed.tools.f*.dropped"]
    assert (dropped.status, dropped.loosens) == ("survived", True)
    assert "call: fetch" in dropped.offered_case
