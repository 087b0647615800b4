"""Who must approve, and what an expression or a budget knows of the person."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from gateway.policy.check.whole_policy import check
from gateway.policy.controls.allowances import refusal
from gateway.policy.controls.approvers import quorums_for
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Facts, RunFacts
from tests.policy.controls.test_allowances import NOW, TERMS, policy

ME, DBA, TWO = {"approvers": "@requester"}, {"approvers": "dba"}, {"quorum": 2}
GROUPS = {"approvers": ["giver", "colleague"], "sre": ["colleague"]}


def asking(tool, *rules):
    return policy(tool, rules={f"rule_{n}": {"then": "ask"} | rule for n, rule in enumerate(rules)}, groups=GROUPS)


def decided(under, person="colleague", answered=None, arguments=None):
    return decide(under, Call("bot", "pay", arguments or {}, answered), Facts(now=NOW, run=RunFacts(person=person)))


@pytest.mark.parametrize(
    ("tool", "rules", "needed"),
    [
        ({}, [{}], {"approvers": 1}),
        (TWO, [DBA, {}], {"dba": 1}),
        ({}, [DBA | {"when": "false"}], {"approvers": 1}),
        ({}, [DBA | TWO, DBA, {"approvers": "legal"}], {"dba": 2, "legal": 1}),
        ({}, [TWO], {"approvers": 2}),
        ({"quorum": 3}, [TWO], {"approvers": 3}),
        ({}, [DBA, ME, TWO], {"dba": 2, "@requester": 1}),
        (ME, [{}], {"@requester": 1}),
        (ME, [DBA], {"dba": 1}),
        ({"quorum": 3}, [ME, TWO], {"@requester": 1, "approvers": 3}),
        (ME, [TWO], "no_approver"),
        (ME, [ME, TWO], "no_approver"),
        (ME | TWO, [], "no_approver"),
    ],
)
def test_the_groups_that_matching_rules_name_take_the_place_of_the_tools(tool, rules, needed):
    under = asking(tool, *rules)
    decision, spec = decided(under), under.tools["pay"].spec
    asks = decision.verdict == "ask"
    assert (quorums_for(spec.approvers, spec.quorum, decision.questions) if asks else decision.reason) == needed


def test_a_call_in_nobodys_name_is_denied_only_if_its_person_would_have_to_confirm_it():
    policies = [asking(ME), asking({}, ME, DBA), asking(ME, DBA), asking(ME | {"mode": "read"})]
    assert [decided(each, person="").reason for each in policies] == ["no_approver", "no_approver", "rule", "read"]


def test_a_group_that_is_really_named_so_does_not_hand_its_say_to_the_requester():
    under = policy(ME, groups=GROUPS | {"@requester": ["giver"]})
    assert [decided(under, answered=each).reason for each in (None, frozenset())] == ["no_approver"] * 2
    assert under.groups_of("giver") == ["approvers"]
    assert [problem.message for problem in check(under.snapshot)] == [decided(under).message]


def test_an_answer_counts_only_while_the_same_approvers_would_be_asked():
    answered = frozenset(question.key for question in decided(asking({}, DBA, {})).questions)
    later = [[DBA, {}], [DBA], [ME, {}], [DBA | TWO, {}], [{}, {}], [DBA | {"when": "false"}, {}], []]
    verdicts = [decided(asking({}, *rules), answered=answered).verdict for rules in later]
    assert verdicts == ["allow", "allow", *["ask"] * 5]


@pytest.mark.parametrize(
    ("person", "when"),
    [
        ("colleague", 'person.name == "colleague" && person.groups == ["approvers", "sre"]'),
        ("giver", 'person.groups == ["approvers"]'),
        ("", 'person.name == "" && person.groups == []'),
        ("giver", 'args.party.all(person, person.name == "x") && cel.bind(person, 1, person == 1)'),
    ],
)
def test_an_expression_sees_the_person_unless_it_gives_the_name_a_meaning_of_its_own(person, when):
    decision = decided(asking({}, {"when": when, "then": "deny"}), person, arguments={"party": [{"name": "x"}]})
    assert decision.reason == "rule"


def test_a_budget_per_person_has_an_account_for_each_name_and_one_for_nobody():
    under = policy(budgets={"calls": {"per": "person", "limit": 1}})
    charges = [decided(under, person).charges[0] for person in ("ab", "AB", "", "ab")]
    assert (len({each.account for each in charges}), charges[0]) == (3, charges[3])


def test_a_requester_allows_only_their_own_calls():
    refusals = [refusal(asking(ME), replace(TERMS, person=person), "giver") for person in ("giver", "colleague", "")]
    assert [bool(each) for each in refusals] == [False, True, True]


@pytest.mark.parametrize("rule", [DBA | {"then": "allow"}, TWO | {"then": "deny"}, ME | TWO])
def test_approvers_that_could_mean_nothing_are_refused(rule):
    with pytest.raises(ValidationError):
        asking({}, rule)


@pytest.mark.parametrize(
    ("tool", "rule", "message", "warning"),
    [
        ({}, {"when": '"sres" in person.groups'}, 'Nobody is in a group "sres". Did you mean sre?', True),
        ({}, {"when": '"sre" in person.group'}, "There is no person.group. Did you mean groups?", False),
        (TWO, DBA, "One approval then does, where pay takes 2.", True),
        (ME, TWO, "One person confirms pay, so this denies it.", True),
        (ME | TWO, {}, "is one person, so these calls are denied.", True),
    ],
)
def test_check_finds_slips(tool, rule, message, warning):
    [problem] = check(asking(tool, rule, {"when": '"sre" in person.groups'}).snapshot)
    assert (message in problem.message, problem.warning) == (True, warning)
