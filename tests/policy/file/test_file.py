import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.policy.file.export import export
from gateway.policy.file.lock import parse_lock
from gateway.policy.file.parsing import parse_policy
from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import Registry

POLICY = """\
version: 1
servers:
  files:
    command: [npx, -y, "@example/files", /srv/notes]
    env: {}                        # nothing yet
  bank:
    url: https://bank.example.com/mcp
    headers: {Authorization: "Bearer ${BANK_TOKEN}"}
tools:
  read_note: {server: files, mode: read, scopes: [read:notes]}
  transfer_funds:
    server: bank
    scopes:
      - write:payments
      - read:payees
    argument_scopes: {execute_on: write:commitment}
agents:
  trésorier:
    description: |
      Paie à Zoë.
      Rien d'autre.
    scopes: [read:notes, read:payees]
"""


def parse(text):
    return parse_policy(text, "p.yaml", max_bytes=4 * 2**20)


def errors(text):
    with pytest.raises(PolicyError) as refusal:
        parse(text)
    return [str(problem) for problem in refusal.value.problems]


def test_scopes_need_no_quotes():
    registry = parse(POLICY).registry
    assert registry.tools["read_note"].scopes == ("read:notes",)
    assert registry.tools["transfer_funds"].argument_scopes == {"execute_on": "write:commitment"}
    assert registry.agents["trésorier"].description == "Paie à Zoë.\nRien d'autre.\n"


def test_windows_line_ends_change_neither_values_nor_lines():
    file = parse(POLICY.replace("\n", "\r\n"))
    assert file.registry == parse(POLICY).registry
    assert file.line_of(("agents", "trésorier", "scopes")) == 22


@pytest.mark.parametrize(
    "written", ["8080", "0755", "1.10", "1e3", "0x1F", "1_000", "true", "NO", "off", "12:30", "2026-12-01", "9" * 5000]
)
def test_where_text_is_meant_a_scalar_is_the_text_that_was_written(written):
    file = parse(f"version: 1\nservers:\n  s:\n    command: [run, {written}]\n    env: {{8080: {written}}}")
    assert file.registry.servers["s"].command == ("run", written)
    assert file.registry.servers["s"].env == {"8080": written}


def test_json_is_a_policy_too():
    text = json.dumps({"version": 1, "agents": {"a": {"description": "é 🙂"}}})
    assert parse(text).registry.agents["a"].description == "é 🙂"


def test_an_empty_section_is_empty():
    assert parse("version: 1\ntools:\n# none yet\n").registry == Registry()


def test_every_fault_is_reported_at_once_with_its_line():
    text = """\
version: 1
tools:
  a:
    server: s
    scope: [read:x]
    tier: high
    server: t
  b:
    mode: reed
    scopes: read:x
    active: NO
agent: {}
zzz: 1
"""
    assert errors(text) == [
        "p.yaml, line 5: tools.a.scope: Unknown key. Did you mean scopes?",
        "p.yaml, line 6: tools.a.tier: Expected a whole number, but found text.",
        "p.yaml, line 7: tools.a.server: This key is repeated: it is also on line 4. Keep one.",
        "p.yaml, line 8: tools.b.server: This key is required. Add it.",
        "p.yaml, line 9: tools.b.mode: It must be 'read', 'write' or 'contact'.",
        "p.yaml, line 10: tools.b.scopes: Expected a list, such as [a, b], but found text.",
        "p.yaml, line 11: tools.b.active: Expected true or false, but found text.",
        "p.yaml, line 12: agent: Unknown key. Did you mean agents?",
        f"p.yaml, line 13: zzz: Unknown key. The keys here are {', '.join(Registry.model_fields)}, version.",
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "starts with `version: 1`"),
        ("- a", 1, "starts with `version: 1`"),
        ("tools: {}", 1, "Write `version: 1`"),
        ("\nversion: 2", 2, "Write `version: 1`"),
        ("version: true", 1, "Write `version: 1`"),
        ("version: 1\npins: {}", 2, "Unknown key"),
        ("version: 1\n---\nversion: 1", 3, "one YAML document"),
        ("version: 1\ntools:\n\ta: {}", 3, "not tabs"),
        ("version:\xa01\ntools: {}", 2, "Line 1 has a no-break space"),
        ("version: 1\nagents: {a: {description: \x00}}", 2, "U+0000"),
        ('version: 1\nagents: {a: {description: "\\ud800"}}', 2, "lone surrogate"),
        ('version: 1\nagents: {a: {description: "\\UFFFFFFFF"}}', 2, "escape"),
        ('version: 1\nservers: {s: {command: ["C:\\dir"]}}', 2, "single quotes"),
        ("version: 1\nservers: {s: {command: [a], env: {A: ${A}}}}", 2, "${NAME} needs quotes"),
        ("version: 1\nservers: {s: {command: [a], env: {A: }}}", 2, "found no value"),
        ("version: 1\nservers: {s: {command: [a], timeout: 60}}", 2, "a number and a unit"),
        ("version: 1\nagents: {a: !!python/object:dict {}}", 2, "no YAML tags"),
        ("version: 1\nagents: {a: {scopes: [*]}}", 2, "not valid YAML"),
        ("version: 1\nagents: &a {a: *a}", 2, "no finished anchor"),
        ("version: 1\nagents: {[a]: {}}", 2, "A key must be text"),
        ("version: 1\nagents: {1: {}, '1': {}}", 2, "repeated"),
        ("%YAML 1.9\n---\nversion: 1", 1, "directive"),
        pytest.param("version: 1\ntools: " + "[" * 100_000, 2, "nested more than 32", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, line, cause):
    [error] = errors(text)
    assert error.startswith(f"p.yaml, line {line}: ")
    assert cause in error


def test_a_syntax_error_does_not_quote_a_secret():
    [error] = errors("version: 1\nservers:\n  s:\n    env: {TOKEN: synthetic-secret]\n")
    assert "synthetic-secret" not in error


@pytest.mark.parametrize(("width", "cause"), [(9, "GOVSITE_MAX_POLICY_BYTES"), (1, "nested more than 32")])
def test_aliases_cannot_multiply_or_deepen_a_file(width, cause):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(60)]
    [error] = errors("\n".join(["version: 1", "a0: &a0 [x]", *levels]))
    assert cause in error


def test_anchors_and_merges_share_settings():
    text = "version: 1\ntools:\n  a: &read {server: s, mode: read, tier: 1}\n  b:\n    tier: 2\n    <<: *read\n"
    file = parse(text)
    assert (file.registry.tools["b"].mode, file.registry.tools["b"].tier) == ("read", 2)
    assert [file.line_of(("tools", "b", key)) for key in ("mode", "tier")] == [3, 5]


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ((), 1),
        (("tools", "transfer_funds"), 11),
        (("tools", "transfer_funds", "scopes", 1), 15),
        (("tools", "transfer_funds", "scopes", "write:payments"), 14),
        (("tools", "transfer_funds", "argument_scopes", "execute_on"), 16),
        (("tools", "transfer_funds", "quorum"), 11),
        (("tools", "transfer_funds", "scopes", 9), 13),
        (("tools", "absent", "mode"), 9),
    ],
)
def test_every_place_has_a_line(place, line):
    assert parse(POLICY).line_of(place) == line


AWKWARD = st.sampled_from(
    ["<<", "~", "", "1.10", "no", "null", "a: b", "- a", "? a", "#", " a ", "\u202e", "\U000e0100"]
)
TEXT = AWKWARD | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00"), max_size=12)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(command=st.lists(TEXT, min_size=1, max_size=3), env=st.dictionaries(TEXT, TEXT, max_size=3))
def test_any_text_survives_an_export(command, env):
    registry = Registry(servers={"s": {"command": command, "env": env}})
    text = export(registry)
    assert parse(text).registry == registry
    assert text.replace("\n", "").isprintable()


def test_an_export_leaves_out_defaults():
    registry = Registry(tools={"a": {"server": "s", "expires": "24h", "tier": 3, "scopes": ["read:a"]}})
    assert export(registry) == "version: 1\ntools:\n  a:\n    server: s\n    scopes: [read:a]\n"


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< ours",
        '{"version": 2}',
        '{"servers": {"s": []}}',
        '{"servers": {"s": {"a": {"name": "b"}}}}',
        '{"servers": {"s": {"a": {"name": "a", "title": NaN}}}}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_damaged_lock_file_is_refused_with_the_remedy(text):
    with pytest.raises(PolicyError, match=r"^p\.lock\.json: .*govsite policy lock"):
        parse_lock(text, "p.lock.json")
