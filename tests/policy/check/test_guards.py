"""A typo in a guard is reported when the policy is saved."""

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.written.specs import Snapshot
from tests.policy.examples import WRITE, snapshot

SCHEMA = {
    "type": "object",
    "required": ["title", "amount", "state", "items"],
    "properties": {
        "title": {"type": "string"},
        "amount": {"type": "integer"},
        "state": {"enum": ["open", "closed"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "extra": {"type": "object"},
        "items": {"type": "array", "items": {"properties": {"sku": {"type": "string"}}, "required": ["sku"]}},
    },
}
TOOL = WRITE | {"labels": ["untrusted"], "tags": ["work"], "remember": {"ids": "result.ids"}}


def draft(*, tool=None, agent=None, schema=SCHEMA, pin=None, **sections):
    agent = {"autonomy": "act", "scopes": ["write:issue"]} | (agent or {})
    base = snapshot(tool=TOOL | (tool or {}), agent=agent, schema=schema, pin=pin)
    return Snapshot.model_validate(base.model_dump(mode="json") | {"lists": {"known": ["a"]}} | sections)


def rule(when="true", **more):
    return {"r": {"when": when, "then": "allow"} | more}


def only(policy, previous=None):
    (problem,) = check(policy, previous=previous)
    return problem


@pytest.mark.parametrize(
    "when",
    [
        'args.amount <= 10.5 && args.title in run.seen.ids && "untrusted" in run.labels && args.title in lists.known',
        'has(args.note) && args.note == "a"',
        '!has(args.note) || args.note == null || args.note != "a"',
        '"note" in args ? args.note == "a" : args.?note.orValue("") == ""',
        'args.items.all(args, args.sku != "") && args.state in ["open"]',
        "has(args.extra) && has(args.extra.anything) && args.extra.anything.below == 1",
        'args.all(key, key != "x") && agent.name == "bot" && tool.mode == "write"',
    ],
)
def test_a_sound_rule_has_no_problems(when):
    assert check(draft(rules=rule(when))) == []


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("args.amount <", "column"),
        ("size(args.title)", "true or false"),
        ("args.title", "of type string"),
        ("args.amuont < 5", "Did you mean amount?"),
        ('has(args.nope) || args["title"] == ""', "args.nope is not in"),
        ('args.items.all(i, i.skew == "")', "args.items[].skew"),
        ('size(values(args, ["title", "bbc"])) > 0', "args.bbc"),
        ('args.amount == "5"', "of type number"),
        ('args.state in ["open", "shut"]', 'never "shut"'),
        ("args.title in lists.unknown", "no lists.unknown"),
        ("args.title in run.seen.idz", "no run.seen.idz"),
        ('"untrustd" in run.labels', "No tool sets"),
        ("agent.level > 1", "no agent.level"),
        ('tool.name == "isue"', "Did you mean issue?"),
        ("1 / 0 > 1", "always fails"),
    ],
)
def test_a_faulty_condition_is_an_error_at_its_field(when, said):
    problem = only(draft(rules=rule(when)))
    assert (problem.place, problem.warning) == (("rules", "r", "when"), False)
    assert said in problem.message


CONTACT = {"mode": "contact", "contact": {"to": "title", "text": "note"}}


def contact(**changes):
    return {"tool": CONTACT | {"contact": CONTACT["contact"] | changes}}


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        *(({"rules": rule(**{field: ["nope"]})}, f"rules.r.{field}") for field in ("tools", "tags", "agents")),
        *(({"budgets": {"b": {"limit": 1, f: "args.no"}}}, f"budgets.b.{f}") for f in ("per", "cost", "enforce_when")),
        ({"budgets": {"b": {"limit": 1, "cost": "-1"}}}, "budgets.b.cost"),
        ({"preconditions": {"p": {"after": "nope"}}}, "preconditions.p.after"),
        ({"preconditions": {"p": {"after": "issue", "match": {"title": "no"}}}}, "preconditions.p.match.title"),
        ({"preconditions": {"p": {"after": "issue", "require": {"a": "earlier.args.b"}}}}, "preconditions.p.require.a"),
        ({"tool": {"remember": {"ids": "result."}}}, "tools.issue.remember.ids"),
        ({"tool": {"mask": {"patterns": ["("]}}}, "tools.issue.mask"),
        ({"tool": CONTACT | {"mode": "write"}}, "tools.issue.contact"),
        (contact(to="nope"), "tools.issue.contact.to"),
        (contact(aliases={"a": ["U1"], "b": ["u1"]}), "tools.issue.contact.aliases.b"),
        ({"rules": rule("1 +", active=False)}, "rules.r.when"),
    ],
)
def test_a_faulty_field_is_an_error_at_its_place(changes, place):
    assert [".".join(problem.place) for problem in check(draft(**changes)) if not problem.warning] == [place]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"rules": rule('args.note == "a"')}, "has()"),
        ({"rules": rule('has(args.note) || args.note == "a"')}, "has()"),
        ({"rules": rule("1 > 2")}, "never true"),
        ({"rules": rule(), "tool": {"mode": "read"}}, "only for a write"),
        ({"rules": rule(), "agent": {"autonomy": "propose"}}, "autonomy act"),
        ({"rules": rule('"untrusted" in run.labels', tags=["work"]), "tool": {"active": False}}, "no tool"),
        ({"rules": rule(agents=["bot"]), "agent": {"active": False}}, "no agent"),
    ],
)
def test_a_doubtful_or_idle_rule_is_a_warning(changes, said):
    problem = only(draft(**changes))
    assert problem.warning and said in problem.message


def test_a_rule_that_is_switched_off_only_has_to_compile():
    assert check(draft(rules=rule("args.nope in lists.nope", tools=["nope"], active=False))) == []


def test_a_changed_schema_blocks_only_the_save_that_edits_the_rule():
    before, schema = draft(rules=rule("args.amount < 5")), {"type": "object", "properties": {"sum": {}}}
    assert only(draft(rules=rule("args.amount < 5"), schema=schema), before).warning
    assert not only(draft(rules=rule("args.amount < 6"), schema=schema), before).warning
