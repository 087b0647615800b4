"""Which guards cover each tool is found without trying every pair."""

import random

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls import coverage
from gateway.policy.controls.coverage import covers
from gateway.policy.schema import arguments
from gateway.policy.written.specs import GuardSpec, Snapshot

SERVERS = {name: {"command": ["run"]} for name in ("one", "two")}


def test_each_tool_has_just_the_rules_that_select_it_in_order_of_name():
    draw = random.Random(1)

    def some(*choices):
        return draw.sample(choices, draw.choice([0, 0, 1, 2]))

    names = ["a", "ab", "abc", "b", "ba", "b_a", "c-1"]
    tools = {name: {"server": draw.choice([*SERVERS]), "tags": some("x", "y")} for name in names}
    selectors = [*names, "*", "a*", "*a", "?b*", "[ab]", "b[!a]*", "absent"]
    rules = {
        f"r{n}": {"tools": some(*selectors), "servers": some("one", "t*"), "tags": some("x", "y"), "then": "deny"}
        | {"active": draw.random() < 0.9}
        for n in range(200)
    }
    policy = compile_policy(Snapshot(servers=SERVERS, tools=tools, rules=rules))
    for name, tool in policy.tools.items():
        covering = sorted(rule for rule, spec in policy.snapshot.rules.items() if spec.active and covers(spec, tool))
        assert [rule.name for rule in policy.guards[name].rules] == covering


@pytest.mark.parametrize(
    "selection", [{"tools": ["t{}"]}, {"tools": ["t{}_*"]}, {"tools": ["*"]}, {"servers": ["one"]}, {}]
)
def test_ten_times_the_tools_and_rules_take_ten_times_the_looks(monkeypatch, selection):
    looks = []
    for owner, name in ((GuardSpec, "covers_tool"), (coverage, "selects"), (arguments, "resolve")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real: looks.append(1) or real(*given))

    def looks_with(count):
        names = [f"t{n}{end}" for n in range(count) for end in ("", "_get")]
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        rules = {
            f"r{n}": {key: [each[0].format(n)] for key, each in selection.items()}
            | {"when": f"args.n > {n}", "then": "ask"}
            for n in range(count)
        }
        pins = {name: {"definition": {"name": name, "inputSchema": schema}} for name in names}
        looks.clear()
        assert (
            check(Snapshot(servers=SERVERS, tools={n: {"server": "one"} for n in names}, pins=pins, rules=rules)) == []
        )
        return len(looks)

    assert looks_with(30) <= 10 * looks_with(3)
