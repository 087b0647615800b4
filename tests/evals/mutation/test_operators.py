import pytest

from evals.mutation.operators.clauses import edits
from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.tool_list import tool_list
from gateway.policy.written.specs import AgentSpec, Snapshot
from tests.evals.mutation.office import OFFICE, mutants


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a <= 100", {"a < 100": False, "a <= 101": True}),
        ("0.5 < a", {"0.5 <= a": True, "0.6 < a": False}),
        ("a >= -1", {"a > -1": False, "a >= -2": True}),
        ("a && b || c", {"c": False, "a && b": False, "b || c": True, "a || c": True}),
        ("!(a || b)", {"!(b)": True, "!(a)": True}),
        ("l.all(x, x.a && x.b)", {"l.all(x, x.b)": True, "l.all(x, x.a)": True}),
        ('a == "x \\" && y < 1" // b || c', {'a != "x \\" && y < 1" // b || c': None}),
        (r"f(r'\') && b", {"b": True, r"f(r'\')": True}),
    ],
)
def test_a_condition_is_edited_outside_its_strings_and_each_edit_knows_its_direction(source, expected):
    assert {edit.source: edit.widens for edit in edits(source)} == expected


def test_every_operator_applies_and_says_whether_it_loosens():
    loosening = {
        "rules.outside.removed",
        "rules.outside.then.ask",
        "rules.outside.when.false",
        "rules.known.when.true",
        "rules.known.when.clause-1",
        "rules.known.when.limit-1",
        "preconditions.looked.removed",
        "preconditions.looked.within.doubled",
        "preconditions.looked.require.ok.true",
        "budgets.daily.removed",
        "budgets.daily.over.ask",
        "budgets.daily.limit.raised",
        "budgets.daily.window.halved",
        "tools.pay.mode.read",
        "tools.fetch.labels.untrusted.dropped",
        "tools.edit.argument_scopes.due.dropped",
        "tools.edit.quorum.lowered",
        "agents.clerk.scopes.read:secrets.granted",
        "agents.clerk.clearance.raised",
        "agents.intern.autonomy.raised",
    }
    tightening = {"rules.known.removed", "rules.known.when.comparison-1", "budgets.daily.limit.lowered"}
    found = mutants()
    assert {name for name in loosening | tightening if found[name].loosens} == loosening


def test_a_grant_that_is_invalid_or_opens_nothing_is_no_mutant():
    idle = OFFICE.model_copy(
        update={"agents": {"reader": AgentSpec(clearance=1)}, "tools": {"pay": OFFICE.tools["pay"]}}
    )
    assert not [name for name in mutants(idle) if name.startswith("agents")]
    assert not [name for name in mutants() if "write:commitment" in name]


def test_every_mutant_is_a_policy_and_compiles_in_part_as_it_does_whole():
    original = compile_policy(OFFICE)
    for name, mutant in mutants().items():
        snapshot = Snapshot.model_validate_json(mutant.applied_to(OFFICE).model_dump_json())
        errors = [problem.message for problem in check(snapshot) if not problem.warning]
        assert snapshot != OFFICE and all("No tool sets the label" in error for error in errors), name
        whole, in_part = compile_policy(snapshot), mutant.compiled_from(original)
        assert whole.agents == in_part.agents
        assert all(tool_list(whole, agent) == tool_list(in_part, agent) for agent in whole.agents)
        assert in_part.tools["secrets"] is original.tools["secrets"]


def test_each_glob_and_server_is_dropped_but_never_the_last_selector():
    rules = {
        "wide": {"tools": ["e*", "pay"], "servers": ["s"], "then": "deny"},
        "free": {"tools": ["p*", "edit"], "then": "allow"},
        "alone": {"tools": ["p*"], "then": "deny"},
    }
    found = mutants(Snapshot.model_validate(OFFICE.model_dump(mode="json") | {"rules": rules}))
    dropped = {name: each for name, each in found.items() if each.keys[:1] in (("tools",), ("servers",))}
    assert {name: (each.spec.tools, each.spec.servers, each.loosens) for name, each in dropped.items()} == {
        "rules.wide.tools.e*.dropped": (("pay",), ("s",), True),
        "rules.wide.servers.s.dropped": (("e*", "pay"), (), True),
        "rules.free.tools.p*.dropped": (("edit",), (), False),
    }
