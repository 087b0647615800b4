"""What an allowance covers, and that it never does more than answer "this is a write"."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateway.policy.compiled import compile_policy
from gateway.policy.controls.allowances import Terms, allowance_of, refusal
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Facts, RunFacts
from gateway.policy.written.specs import Snapshot
from tests.policy.test_properties import CONDITIONS, arguments, rules, seeded

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {"amount": {}, "party": {}, "memo": {}, "to": {"format": "email"}},
}
TERMS = Terms(agent="bot", tools=("pay",), when="args.amount <= 100", seconds=3600)
WRITE = "write_needs_approval:"


def policy(tool=(), agent=(), pin=(), server=(), **sections):
    bot = {"autonomy": "propose", "clearance": 4, "scopes": ["write:bank"], "used_by": ["approvers"]}
    snapshot = {
        "servers": {"bank": {"command": ["bank"], **dict(server)}},
        "tools": {"pay": {"server": "bank", "scopes": ["write:bank"], "allowances": "8h", **dict(tool)}},
        "pins": {"pay": {"definition": {"name": "pay", "inputSchema": SCHEMA}, **dict(pin)}},
        "agents": {"bot": bot | dict(agent), "other": bot},
        "groups": {"approvers": ["giver", "colleague"]},
    }
    return compile_policy(Snapshot(**snapshot | sections))


USUAL = policy()


def reason(under=USUAL, terms=(), sent=(), agent="bot", after=0, **run):
    allowance = allowance_of(USUAL, replace(TERMS, **dict(terms)), "giver", NOW)
    facts = Facts(now=NOW + timedelta(seconds=after), run=RunFacts(id="run", **run), allowances=[allowance])
    return decide(under, Call(agent, "pay", {"amount": 5, **dict(sent)}), facts).reason


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"after": 3599},
        {"terms": {"run": "run", "uses": 1}},
        {"terms": {"person": "colleague"}, "person": "colleague"},
        {"terms": {"labels": ("private", "untrusted")}, "labels": ["untrusted"]},
        {"terms": {"person": "giver"}, "person": "giver", "under": policy({"self_approval": True})},
        {"terms": {"when": "true"}, "sent": {"Amount": 500}},
        {"under": policy({"allowances": "1h"})},
    ],
)
def test_it_covers(case):
    assert reason(**case) == "allowance"


@pytest.mark.parametrize(
    "case",
    [
        {"agent": "other"},
        {"person": "colleague"},
        {"terms": {"person": "colleague"}},
        {"terms": {"person": "giver"}, "person": "giver"},
        {"terms": {"run": "another"}},
        {"terms": {"labels": ("private",)}, "labels": ["private", "untrusted"]},
        {"terms": {"uses": 0}},
        {"after": 3600},
        {"sent": {"amount": 101}},
        {"sent": {"amount": "5"}},
        {"sent": {"Amount": 500}},
        {"sent": {"to": "one@example.com, two@example.com"}},
        {"terms": {"when": "args.amount"}},
        {"terms": {"when": "args.amount <"}},
        {"under": policy({"allowances": None})},
        {"under": policy({"allowances": "59m"})},
        {"under": policy({"quorum": 2})},
        {"under": policy({"approvers": "owners"})},
        {"under": policy(groups={"approvers": ["colleague"]})},
        {"under": policy(server={"command": ["another-bank"]})},
        {"under": policy(pin={"definition": {"name": "pay", "description": "New.", "inputSchema": SCHEMA}})},
        {"terms": {"person": "colleague"}, "person": "colleague", "under": policy(agent={"used_by": []})},
    ],
)
def test_it_does_not_cover(case):
    assert reason(**case) == "write_needs_approval"


@pytest.mark.parametrize(
    ("terms", "under", "says"),
    [
        ({"agent": "nobody"}, USUAL, "no agent named nobody"),
        ({"tools": ("pay", "p*")}, USUAL, "no tool named p*"),
        ({"tools": ()}, USUAL, "at least one tool"),
        ({"seconds": 8 * 3600 + 1}, USUAL, "8h at most"),
        ({"uses": 0}, USUAL, "from 1"),
        ({"when": "args.amount <"}, USUAL, "not a valid expression"),
        ({"when": "1"}, USUAL, "true or false"),
        ({"when": "true" + " " * 8000}, USUAL, "at most 8,000"),
        ({"sentence": "\0"}, USUAL, "cannot be stored"),
        ({"person": "stranger"}, USUAL, "used_by"),
        ({}, policy({"tier": 4}), "tier 4"),
        ({}, policy({"mode": "read"}), "nothing to allow"),
        ({}, policy(agent={"scopes": []}), "lacks write:bank"),
    ],
)
def test_what_cannot_be_given_is_refused_with_the_reason(terms, under, says):
    assert says in refusal(under, replace(TERMS, **terms), "giver")


def mostly(usual, *others):
    return st.sampled_from([usual] * 4 + list(others))


budgets = st.fixed_dictionaries({"cost": st.just("args.amount"), "limit": st.just(100), "over": mostly("ask", "deny")})
settings = st.fixed_dictionaries(
    {
        "tool": st.fixed_dictionaries(
            {
                "tier": mostly(2, 4),
                "quorum": mostly(1, 2),
                "mode": mostly("write", "read"),
                "active": mostly(True, False),
            }
            | {"allowances": mostly("8h", None), "argument_scopes": mostly({}, {"memo": "write:memo"})}
        ),
        "agent": st.fixed_dictionaries({"autonomy": mostly("propose", "act", "read_only"), "clearance": mostly(4, 3)}),
        "rules": st.dictionaries(st.sampled_from("ab"), rules, max_size=2),
        "budgets": st.dictionaries(st.just("cap"), budgets, max_size=1),
    }
)
answers = mostly(None, frozenset(), frozenset({"rule:a"}), frozenset({WRITE}))


@seeded
@given(
    settings,
    st.lists(mostly("true", *CONDITIONS), min_size=1, max_size=2),
    arguments,
    answers,
    mostly((), ("untrusted",)),
)
@example({}, ["true"], {"amount": 1}, frozenset({"rule:a"}), ())
def test_no_allowance_turns_a_denial_or_any_other_question_into_a_send(written, conditions, sent, answered, labels):
    """The allowances are never checked by `refusal`, so this holds even of one that nobody could have given."""
    under, call = policy(**written), Call("bot", "pay", sent, answered)
    allowances = [allowance_of(under, replace(TERMS, when=when), "giver", NOW) for when in conditions]
    facts = Facts(now=NOW, run=RunFacts(id="run", labels=labels))
    without, with_them = decide(under, call, facts), decide(under, call, replace(facts, allowances=allowances))
    spec = under.tools["pay"].spec
    only_a_write = without.verdict == "ask" and [each.key for each in without.questions] == [WRITE]
    if not (only_a_write and spec.allowances and spec.quorum == 1 and answered is None and not labels):
        assert with_them == without
    elif "true" in conditions or with_them != without:
        assert (with_them.reason, with_them.arguments, with_them.charges) == ("allowance", sent, without.charges)
