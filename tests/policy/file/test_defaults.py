"""A server's defaults stand for the same keys on each of its tools."""

import pytest

from evals.forbidden_paths.targets import Target, targets_by_tool
from evals.subjects import policy_digest
from gateway.policy.check.host_only import host_only_problems
from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.file.export import diff, export
from gateway.policy.file.parsing import sections_of
from gateway.policy.written.specs import Snapshot
from tests.policy.examples import decision, snapshot
from tests.policy.file.test_file import errors, parse

OWNER = "write:issue.owner"
POLICY = """\
version: 1
servers:
  jira:
    url: https://jira.example/mcp
    defaults: {tier: 2, scopes: [write:jira], mask: {fields: [pin]}, expires: 1h}
tools:
  create: {server: jira}
  get: {server: jira, mode: read, scopes: [read:jira]}
  plain: {server: jira, tier: 3, scopes: [], mask: null, expires: 1d, active: false}
"""


def with_defaults(text):
    return POLICY.replace("{tier: 2, scopes: [write:jira], mask: {fields: [pin]}, expires: 1h}", text)


def snapshot_of(text):
    return Snapshot(**sections_of(parse(text).registry))


def test_a_tool_takes_each_default_that_it_does_not_override():
    tools = parse(POLICY).registry.tools
    assert [(tool.tier, tool.scopes, tool.expires, bool(tool.mask)) for tool in tools.values()] == [
        (2, ("write:jira",), 3600, True),
        (2, ("read:jira",), 3600, True),
        (3, (), 86400, False),
    ]


def test_an_export_keeps_the_defaults_and_gives_each_tool_one_line():
    assert export(parse(POLICY).registry) == POLICY


def test_a_diff_shows_each_tool_that_a_changed_default_changes():
    lines = list(diff(snapshot_of(POLICY), snapshot_of(POLICY.replace("tier: 2", "tier: 1"))))
    assert [line for line in lines if line[0] == "~"] == ["~ servers.jira", "~ tools.create", "~ tools.get"]


def test_an_unquoted_default_is_text_where_text_is_meant():
    assert parse(with_defaults("{approvers: 007}")).registry.tools["get"].approvers == "007"


@pytest.mark.parametrize(
    ("defaults", "said"),
    [
        ("{tier: 9}", ".tier: It must be less"),
        ("{scopse: [a]}", ".scopse: Unknown key. Did you mean scopes?"),
        ("{mask: {field: [a]}}", ".mask.field: Unknown key. Did you mean fields?"),
        ("{remote_name: a}", ": remote_name says which tool"),
        ("[a]", ": Expected keys with values"),
    ],
)
def test_a_malformed_default_is_reported_once_at_its_line(defaults, said):
    (error,) = errors(with_defaults(defaults))
    assert error.startswith(f"p.yaml, line 5: servers.jira.defaults{said}")


@pytest.mark.parametrize("tools", [True, False])
def test_a_default_that_does_not_compile_is_reported_once_at_its_line(tools):
    text = with_defaults("{remember: {ids: 'result.'}}")
    text = text if tools else text.partition("tools:")[0]
    (problem,) = parse(text).locate(check(snapshot_of(text)))
    assert (problem.line, problem.place) == (5, ("servers", "jira", "defaults", "remember", "ids"))
    assert problem.message.startswith("For create, get, plain: ") == tools


def test_a_tools_own_fault_is_reported_at_its_own_line():
    text = POLICY.replace("mask: null", "mask: {patterns: ['(']}")
    assert [problem.line for problem in parse(text).locate(check(snapshot_of(text)))] == [9]


def test_a_tool_cannot_override_a_forbidden_scope():
    stored = snapshot(server={"defaults": {"scopes": [OWNER]}})
    assert decision(compile_policy(snapshot())).verdict == "allow"
    assert decision(compile_policy(stored)).verdict == "deny"
    assert any("cannot be overridden" in problem.message and problem.warning for problem in check(stored))
    assert targets_by_tool(stored, [OWNER]) == {"issue": [Target(OWNER, "")]}
    assert policy_digest(stored) != policy_digest(snapshot())


@pytest.mark.parametrize("own", [{}, {"owner": "read:issue"}])
def test_a_tool_cannot_override_the_forbidden_scope_of_an_argument(own):
    policy = compile_policy(
        snapshot(server={"defaults": {"argument_scopes": {"owner": OWNER}}}, tool={"argument_scopes": own})
    )
    assert [decision(policy, {name: "a"}).verdict for name in ("title", "owner")] == ["allow", "deny"]


def test_a_forbidden_default_sticks_to_the_server_under_another_name_or_address():
    guarded = {"defaults": {"scopes": [OWNER]}}
    twin = {"twin": {"server": "other", "remote_name": "issue", "mode": "read", "scopes": ["read:issue"]}}
    same = snapshot(server=guarded, servers={"other": {"url": "https://tracker.example/mcp/"}}, tools=twin)
    assert decision(compile_policy(same), tool="twin").verdict == "deny"
    elsewhere = snapshot(server=guarded, servers={"other": {"url": "https://alias.example/mcp"}}, tools=twin)
    moved = snapshot(server=guarded | {"url": "https://alias.example/mcp"})
    for new in (elsewhere, moved):
        assert list(host_only_problems(snapshot(server=guarded), new, frozenset({OWNER})))


@pytest.mark.parametrize(("path", "warnings"), [("owner", 0), ("ownr", 1)])
def test_a_default_argument_scope_need_fit_only_one_of_the_tools(path, warnings):
    keys = {"argument_scopes": {path: OWNER}, "scopes": ["read:issue", "write:issue"]}
    other = {"other": {"server": "tracker"} | keys}
    stored = snapshot(
        server={"defaults": keys}, tool=keys, tools=other, schema={"type": "object", "properties": {"a": {}}}
    )
    assert len(check(stored)) == warnings


def test_a_key_that_is_left_out_shows_in_no_diff_or_export():
    stored = snapshot()
    shown = "\n".join([*diff(Snapshot(), stored), export(stored)])
    keys = ("cwd", "separate", "start_timeout", "max_timeout", "defaults", "unpinned", "hold")
    assert [key for key in keys if key in shown] == []
