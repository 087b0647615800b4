"""One test for each row of the decision table, in the order that `decide` reads it."""

import pytest

from gateway.policy.compiled import compile_policy
from gateway.policy.controls import access
from gateway.policy.written.specs import Snapshot
from tests.policy.examples import WRITE, decision, policy

OWNER = {"argument_scopes": {"owner": "write:owner"}}


def outcome(*arguments, **options):
    decided = decision(*arguments, **options)
    return decided.verdict, decided.reason


def test_an_empty_policy_allows_nothing():
    assert outcome(compile_policy(Snapshot())) == ("deny", "agent_inactive")


def test_an_agent_that_is_switched_off_is_denied():
    assert outcome(policy(agent={"active": False})) == ("deny", "agent_inactive")


def test_an_unregistered_tool_is_denied():
    assert outcome(policy(), tool="other") == ("deny", "unknown_tool")


def test_a_tool_that_is_switched_off_is_denied():
    assert outcome(policy(tool={"active": False})) == ("deny", "tool_inactive")


@pytest.mark.parametrize("changes", [{"server": {"active": False}}, {"tool": {"server": "absent"}}])
def test_a_tool_without_a_server_that_is_switched_on_is_denied(changes):
    assert outcome(policy(**changes)) == ("deny", "tool_inactive")


def test_a_tool_with_no_pin_is_denied():
    assert outcome(compile_policy(policy().snapshot.model_copy(update={"pins": {}}))) == ("deny", "not_pinned")


@pytest.mark.parametrize(
    "pin",
    [
        {"status": "changed"},
        {"status": "missing"},
        {"definition": {"name": "another", "inputSchema": {"type": "object"}}},
        {"definition": {"name": "issue", "inputSchema": {"type": "int"}}},
    ],
)
def test_a_tool_whose_pin_does_not_hold_is_denied(pin):
    assert outcome(policy(pin=pin)) == ("deny", "not_pinned")


def test_a_tool_that_needs_a_forbidden_scope_is_denied():
    assert outcome(policy(tool={"scopes": ["read:issue", "write:commitment"]})) == ("deny", "forbidden_scope")


def test_a_tool_with_no_scopes_is_denied():
    assert outcome(policy(tool={"scopes": []})) == ("deny", "missing_scope")


def test_an_agent_needs_every_scope_of_the_tool():
    assert outcome(policy(tool={"scopes": ["read:issue", "read:private"]})) == ("deny", "missing_scope")


@pytest.mark.parametrize("held", ["read", "read:", "read:issues", "read:issue.note"])
def test_scopes_match_exactly(held):
    assert outcome(policy(agent={"scopes": [held]})) == ("deny", "missing_scope")


def test_clearance_must_cover_the_tier():
    assert outcome(policy(tool={"tier": 3}, agent={"clearance": 2})) == ("deny", "clearance")
    assert outcome(policy(tool={"tier": 2}, agent={"clearance": 2})) == ("allow", "read")


@pytest.mark.parametrize(("mode", "autonomy"), [("write", "read_only"), ("contact", "propose")])
def test_autonomy_must_cover_the_mode_whatever_the_scope_is_called(mode, autonomy):
    agent = {"autonomy": autonomy, "scopes": ["read:issue"]}
    assert outcome(policy(tool={"mode": mode}, agent=agent)) == ("deny", "autonomy")


def test_a_narrowed_run_reaches_only_its_tools():
    assert outcome(policy(), narrowed=frozenset()) == ("deny", "outside_run")
    assert outcome(policy(), narrowed=frozenset({"issue"})) == ("allow", "read")


@pytest.mark.parametrize("value", ["ann", "", None])
def test_a_scoped_argument_is_denied_whatever_its_value(value):
    assert outcome(policy(tool=OWNER), {"owner": value}) == ("deny", "argument_scope")


def test_a_scoped_argument_is_allowed_with_its_scope():
    holder = {"scopes": ["read:issue", "write:owner"]}
    assert outcome(policy(tool=OWNER, agent=holder), {"owner": "ann"}) == ("allow", "read")


@pytest.mark.parametrize("arguments", [{"assignee": "ann"}, {"fields": {"assignee": "ann"}}])
def test_a_tool_with_argument_scopes_refuses_keys_that_nobody_named(arguments):
    assert outcome(policy(tool=OWNER), arguments) == ("deny", "unknown_argument")
    assert outcome(policy(), arguments) == ("allow", "read")


def test_arguments_that_break_the_schema_are_denied_by_name():
    denial = decision(policy(), {"title": 7})
    assert denial.reason == "invalid_arguments"
    assert "title" in denial.message


def test_a_read_is_allowed_with_its_arguments_unchanged():
    allowed = decision(policy(tool={"remote_name": "get_issue"}), {"title": "é"})
    permit = allowed.permit(7)
    assert (permit.server, permit.remote_name, permit.arguments, permit.seq) == (
        "tracker",
        "get_issue",
        {"title": "é"},
        7,
    )


@pytest.mark.parametrize("autonomy", ["propose", "contact", "act"])
def test_a_write_asks(autonomy):
    assert outcome(policy(tool=WRITE, agent={"autonomy": autonomy})) == ("ask", "write_needs_approval")


def test_a_tool_with_no_stated_mode_is_a_write():
    unstated = policy(tools={"other": {"server": "tracker", "scopes": ["read:issue"]}})
    assert outcome(unstated, tool="other") == ("ask", "write_needs_approval")


def test_tier_4_asks_even_for_a_read():
    assert outcome(policy(tool={"tier": 4}, agent={"clearance": 4})) == ("ask", "tier_4")


def test_a_call_that_will_be_denied_never_asks():
    assert outcome(policy(tool=WRITE | OWNER), {"owner": "ann"}) == ("deny", "argument_scope")


def test_an_approval_answers_only_the_questions_that_were_seen():
    seen = frozenset(question.key for question in decision(policy(tool=WRITE)).questions)
    assert outcome(policy(tool=WRITE), answered=seen) == ("allow", "approved")
    assert outcome(policy(tool=WRITE | {"tier": 4}, agent={"clearance": 4}), answered=seen) == ("ask", "tier_4")


def test_an_approval_does_not_overturn_a_denial():
    seen = frozenset(question.key for question in decision(policy(tool=WRITE)).questions)
    assert outcome(policy(tool=WRITE, agent={"scopes": []}), answered=seen) == ("deny", "missing_scope")


def test_an_error_while_deciding_is_a_denial_that_does_not_repeat_the_error(monkeypatch):
    def fail(*_):
        raise RuntimeError("a synthetic secret")

    monkeypatch.setattr(access, "breaks_schema", fail)
    denial = decision(policy())
    assert (denial.verdict, denial.reason) == ("deny", "evaluation_error")
    assert "secret" not in denial.message
