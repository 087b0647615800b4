import re

import pytest

from evals.cases.files import parse_suite
from evals.mutation.operators.widening import widenings
from evals.mutation.search.drawing import disagreements
from evals.mutation.search.pairs import pairs_for
from evals.mutation.search.patterns import matching
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import AgentSpec, RuleSpec
from tests.evals.mutation.office import OFFICE, mutants
from tests.evals.mutation.test_offers import run


def editing(when=None, read_when=None):
    edit = OFFICE.tools["edit"].model_copy(
        update={"quorum": 1, "undo": None, "argument_scopes": {}, "read_when": read_when}
    )
    return OFFICE.model_copy(
        update={
            "tools": {"edit": edit},
            "agents": {"clerk": AgentSpec(autonomy="act", scopes=["write:pages"])},
            "lists": {"folders": ("/srv/project",)},
            "rules": {"rule": RuleSpec(when=when, then="allow")} if when else {},
            "preconditions": {},
            "budgets": {},
        }
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('a.startsWith("agent/")', {'a.startsWith("agent")': True}),
        ("!a.endsWith('@x.org')", {'!a.endsWith("x.org")': False}),
        (r'a.matches(r"^k\d+$")', {rf'a.matches("{each}")': True for each in (r"k\\d+$", r"^k\\d+", "^k.+$")}),
        ('under(a, "/srv") || under(a, "/")', {'under(a, "/") || under(a, "/")': True}),
        (r'under(a, r"C:\a\b")', {r'under(a, "C:\\a")': True}),
        ('shell_runs(a, ["make test", "ls"])', {'shell_runs(a, ["make", "ls"])': True}),
        ("shell_reads(a, lists.folders)", {'shell_reads(a, (lists.folders + ["/srv"]))': True}),
        ('!["/a/b"].exists(f, under(a, f))', {'!["/a"].exists(f, under(a, f))': False}),
        ('a == "under(b, \\"/a/b\\")" && under(a, b) && a.startsWith("x")', {}),
    ],
)
def test_each_literal_is_widened_by_one_step_and_knows_its_direction(source, expected):
    assert {edit.source: edit.widens for edit in widenings(source, {"folders": ["/srv/project", 5]})} == expected


def test_a_long_pattern_is_quoted_where_it_changes():
    [edit] = widenings(f'a.matches("{"x" * 200}y$")', {})
    assert edit.description == f"has the pattern `...{'x' * 19}y` in place of `...{'x' * 19}y$`"


@pytest.mark.parametrize(
    "when",
    [
        'args.title.startsWith("agent/")',
        'args.title.endsWith("@example.org")',
        'args.title.contains("draft")',
        r'args.title.matches(r"^(fix|docs)/[a-z]+-\d{2}$")',
        'in_domain(host(args.title), "docs.example.org")',
        "lists.folders.exists(f, under(args.title, f))",
        'shell_reads(args.title, ["/srv/project"])',
        'shell_runs(args.title, ["make test"], lists.folders)',
    ],
)
def test_the_search_finds_a_call_that_only_the_widened_rule_lets_through(when):
    original = compile_policy(policy := editing(when))
    widened = [mutant for mutant in mutants(policy).values() if mutant.kind == "widened"]
    assert widened
    for mutant in widened:
        found = next(disagreements(mutant, original, mutant.compiled_from(original), {}))
        assert (mutant.loosens, found.outcomes[-1].verdict, found.mutants.verdict) == (True, "ask", "allow")


def test_each_looser_read_when_is_offered_a_case_that_kills_it(pool):
    policy = editing(read_when='shell_reads(args.title, lists.folders) && args.all(k, k in ["title"])')
    results = [each for each in run(pool, policy).values() if each.place[-1] == "read_when"]
    assert {each.id.rpartition(".")[2] for each in results} == {"true", "clause-1", "clause-2", "folder-1"}
    assert {(each.kind, each.status) for each in results} == {("policy", "survived")}
    again = run(pool, policy, *(parse_suite(each.offered_case, "offered.yaml") for each in results))
    assert {again[each.id].status for each in results} == {"killed"}


@pytest.mark.parametrize("pattern", [r"(?i)(^|[^\w])\.(git($|[^\w.-])|x)|/HEAD\s", r"^a{3}[^a-z]?(b|c)+\d*\.[]x]$"])
def test_a_pattern_with_nested_groups_gets_texts_that_match_it(pattern):
    texts = list(matching(pattern))
    assert texts and all(re.search(pattern, text) for text in texts)


def test_no_call_is_tried_where_a_rule_could_hold_under_neither_policy():
    policy = OFFICE.model_copy(update={"rules": {"r": RuleSpec(when="tool.tier == 4 && has(args.a)", then="deny")}})
    original, found = compile_policy(policy), mutants(policy)

    def tried(name):
        return {tool for _, tool in pairs_for(found[name], original, found[name].compiled_from(original))}

    assert tried("rules.r.removed") == {"records"}
    assert tried("rules.r.when.true") == {"edit", "fetch", "find", "pay", "records"}
