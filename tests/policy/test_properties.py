"""What holds of `decide` for every policy and every call."""

from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.policy.compiled import compile_policy
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Facts, RunFacts
from gateway.policy.written.specs import Snapshot

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

FREEDOM = {"deny": 0, "ask": 1, "allow": 2}
SCOPES = ["read:bank", "write:bank", "write:memo"]
SCHEMA = {"type": "object", "properties": {"amount": {}, "party": {}, "memo": {}}}
CONDITIONS = [
    "true",
    "args.amount <= 100",
    "args.amount > 50",
    'args.party == "Acme"',
    'has(args.memo) && args.memo.contains("x")',
    '"untrusted" in run.labels',
    "size(links(args)) > 0",
]

rules = st.fixed_dictionaries(
    {"when": st.sampled_from(CONDITIONS), "then": st.sampled_from(list(FREEDOM))},
    optional={"tools": st.sampled_from([["pay"], ["look"]])},
)
awkward = st.sampled_from([None, True, "", "Acme\0", "5", -1, 2**63, 2**64, -(10**400), 1e308, -0.0, 5e-324, [], {}])
anything = st.recursive(
    awkward | st.text(max_size=5) | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
ordinary = st.fixed_dictionaries(
    {"amount": st.integers(0, 200), "party": st.sampled_from(["Acme", "Initech"])},
    optional={"memo": st.sampled_from(["x", "https://example.com"])},
)
arguments = ordinary | st.fixed_dictionaries({}, optional=dict.fromkeys(SCHEMA["properties"], anything))
calls = st.tuples(st.sampled_from(["pay", "look"]), arguments, st.sampled_from([(), ("untrusted",)]))


def decision(rules, call, scopes=SCOPES, **sections):
    tools = {
        "look": {"server": "bank", "mode": "read", "scopes": ["read:bank"]},
        "pay": {"server": "bank", "scopes": ["write:bank"], "argument_scopes": {"memo": "write:memo"}},
    }
    snapshot = Snapshot(
        servers={"bank": {"command": ["bank"]}},
        tools=tools,
        pins={name: {"definition": {"name": name, "inputSchema": SCHEMA}} for name in tools},
        agents={"agent": {"autonomy": "act", "scopes": scopes}},
        rules={f"rule_{index}": rule for index, rule in enumerate(rules)},
        **sections,
    )
    tool, sent, labels = call
    facts = Facts(now=datetime(2030, 1, 1, tzinfo=UTC), run=RunFacts(id="run", labels=labels))
    return decide(compile_policy(snapshot), Call("agent", tool, sent), facts)


def freedom(*given, **more):
    return FREEDOM[decision(*given, **more).verdict]


@seeded
@given(st.lists(rules, max_size=3), rules, st.sampled_from(["deny", "ask"]), calls)
def test_adding_a_rule_that_denies_or_asks_never_allows_more(written, added, verdict, call):
    assert freedom([added | {"then": verdict}, *written], call) <= freedom(written, call)


@seeded
@given(st.lists(rules, max_size=3), st.sampled_from(SCOPES), calls)
def test_removing_a_scope_never_allows_more(written, removed, call):
    assert freedom(written, call, [scope for scope in SCOPES if scope != removed]) <= freedom(written, call)


@seeded
@given(
    st.lists(rules, min_size=2, max_size=4).flatmap(lambda rules: st.tuples(st.just(rules), st.permutations(rules))),
    calls,
)
def test_neither_the_order_nor_the_names_of_rules_change_a_verdict(orders, call):
    assert freedom(orders[0], call) == freedom(orders[1], call)


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


@seeded
@given(arguments)
def test_an_allow_rule_allows_exactly_the_values_that_it_names(sent):
    allow = {"when": 'args.amount >= 0 && args.amount <= 100 && args.party == "Acme"', "then": "allow"}
    sent = {name: value for name, value in sent.items() if name != "memo"}
    meant = is_number(sent.get("amount")) and 0 <= sent["amount"] <= 100 and sent.get("party") == "Acme"
    assert (decision([allow], ("pay", sent, ())).verdict == "allow") == meant


@seeded
@given(st.fixed_dictionaries({}, optional={"amount": anything}))
def test_no_value_slips_past_a_deny_rule_or_a_budget_by_error(sent):
    amount, call = sent.get("amount"), ("look", sent, ())
    if decision([{"when": "args.amount > 100", "then": "deny"}], call).verdict != "deny":
        assert is_number(amount) and amount <= 100
    if decision([], call, budgets={"cap": {"cost": "args.amount", "limit": 100}}).verdict != "deny":
        assert not isinstance(amount, bool) and 0 <= float(amount) <= 100
