import io
from decimal import Decimal

import pytest
from django.core.management import call_command

from gateway.policy.file.parsing import parse_policy
from gateway.policy.problems import PolicyError
from gateway.registry.changes import drift
from gateway.registry.in_force import current_policy

GUARDS = """\
lists:
  versions: [2026-12-01, "007", 1]
  spare: []
rules:
  - name: known
    tools: [put]
    when: args.key in lists.versions
    then: allow
preconditions:
  - name: first
    tools: [put]
    after: get
    require: {z: true, a: true}
budgets:
  - {name: spend, limit: 12345678901234567.89, cost: 2, window: 24h}
  - {name: calls, limit: 1000}
"""


def parse(text):
    return parse_policy(f"version: 1\n{text}", "p.yaml", max_bytes=10**6)


@pytest.fixture
def run(site):
    contact = {"to": "key", "text": "value", "aliases": {"lead": ["007"]}}
    site.apply(tools={"put": {"labels": ["x"], "mask": {"fields": ["pin"]}}, "echo": {"remember": {"all": "[result]"}}})
    base = site.command("policy", "export").replace(
        "\nagents:", f"\n  say: {{server: store, remote_name: put, mode: contact, contact: {contact}}}\nagents:"
    )

    def run(command, guards, base=base):
        path = site.folder / "guards.yaml"
        path.write_text(base + guards)
        return site.command("policy", command, path)

    run("apply", GUARDS)
    return run


def test_export_then_apply_changes_nothing(site, run):
    exported = site.command("policy", "export")
    assert "limit: 12345678901234567.89\n" in exported
    assert "limit: 1000\n" in exported
    assert "bundle" not in exported
    assert exported.index(" z: ") < exported.index(" a: ")
    assert "No changes" in run("apply", "", base=exported)
    assert drift() == []
    assert current_policy().snapshot.budgets["spend"].limit == Decimal("12345678901234567.89")


def test_the_order_of_requirements_and_the_type_of_a_value_are_changes(run):
    changed = GUARDS.replace("z: true, a: true", "a: true, z: true").replace('"007", 1]', '"007", true]')
    lines = run("diff", changed).splitlines()
    assert [line for line in lines if line.startswith("~")] == ["~ lists.versions", "~ preconditions.first"]
    run("apply", changed)
    snapshot = current_policy().snapshot
    assert list(snapshot.preconditions["first"].require) == ["a", "z"]
    assert snapshot.lists["versions"][2] is True


def test_omitted_guards_are_switched_off_and_keep_only_the_lists_that_they_name(site, run):
    run("apply", "")
    snapshot = current_policy().snapshot
    guards = [*snapshot.rules.values(), *snapshot.preconditions.values(), *snapshot.budgets.values()]
    assert [guard.active for guard in guards] == [False] * 4
    assert list(snapshot.lists) == ["versions"]
    assert "No changes" in run("apply", "", base=site.command("policy", "export"))


def test_unquoted_dates_and_ids_are_their_text():
    contact = "tools: {say: {server: s, contact: {to: a, text: b, aliases: {7: [007, 1.10, true]}}}}\n"
    registry = parse(contact + GUARDS).registry
    assert registry.lists["versions"] == ("2026-12-01", "007", 1)
    assert registry.tools["say"].contact.aliases == {"7": ("007", "1.10", "true")}


def test_an_item_is_found_by_its_name():
    file = parse(GUARDS)
    assert [file.line_of(place) for place in [("rules", "known", "when"), ("budgets", "calls")]] == [8, 17]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rules:\n- {name: a, then: ask}\n- {name: a, then: deny}", "line 4: rules.a: This name is repeated"),
        ("budgets:\n- limit: 1", "line 3: budgets: This item has no name"),
        ("rules:\n- just text", "line 3: rules: This item has no name"),
        ("rules:\n  a: {then: ask}", "line 2: rules: Write this as a list"),
        *(
            (f"rules:\n- name: a\n  then: allow\n  {key}: []", f"line 5: rules.a.{key}: This list is empty")
            for key in ("tools", "tags", "agents")
        ),
        ("rules:\n- name: a\n  then: allow\n  tools:", "line 5: rules.a.tools: Expected a list"),
        ("rules:\n- name: a\n  then: ask\n  wen: x", "line 5: rules.a.wen: Unknown key. Did you mean when?"),
        ("budgets:\n- {name: a, limit: -1}", "line 3: budgets.a.limit: it is negative"),
        ("lists:\n  a:\n  - x\n  - [y]", "line 5: lists.a.1: An item of a list is"),
    ],
)
def test_a_fault_is_reported_once_with_its_line(text, expected):
    with pytest.raises(PolicyError) as raised:
        parse(text)
    [problem] = raised.value.problems
    assert expected in str(problem)


def test_check_warns_of_a_group_that_this_installation_does_not_have(site):
    site.apply(rules=[{"name": "only_sres", "when": '!("sres" in person.groups)', "then": "deny"}])

    def warnings():
        call_command("policy", "check", str(site.folder / "policy.yaml"), stdout=(out := io.StringIO()), stderr=out)
        return out.getvalue()

    assert "Nobody is in a group" not in warnings()
    site.user("dev-1", "sre")
    assert 'Nobody is in a group "sres". Did you mean sre?' in warnings()
