from itertools import product

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.controls.tool_list import tool_list
from tests.policy.examples import SCHEMA, WRITE, decision, policy

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def names(policy, agent="bot", narrowed=None):
    return [listing["name"] for listing in tool_list(policy, agent, narrowed)]


def test_a_tool_is_listed_under_its_registry_name():
    listing = {"name": "issue", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
    assert tool_list(policy(tool={"remote_name": "get_issue"}), "bot") == [listing]


@pytest.mark.parametrize(
    ("mode", "given", "listed"),
    [
        ("read", {"title": "Issue", "readOnlyHint": None}, {"title": "Issue", "readOnlyHint": True}),
        ("read", {"readOnlyHint": False}, {"readOnlyHint": False}),
        ("write", {"readOnlyHint": True, "openWorldHint": False}, {"readOnlyHint": False, "openWorldHint": False}),
        ("write", {}, {}),
    ],
)
def test_only_what_the_policy_takes_for_a_read_is_listed_as_read_only(mode, given, listed):
    pin = {"definition": {"name": "issue", "inputSchema": SCHEMA, "annotations": given}}
    assert tool_list(policy(tool={"mode": mode}, pin=pin), "bot")[0]["annotations"] == listed


def test_an_unknown_or_switched_off_agent_sees_nothing():
    assert names(policy(), "nobody") == names(policy(agent={"active": False})) == []


def test_the_list_and_the_decision_agree_on_what_is_out_of_reach():
    seen = set()
    for mode, scopes, tier, active, status, autonomy in product(
        ["read", "write", "contact"],
        [[], ["read:issue"], ["read:issue", "read:other"], ["read:issue", "write:commitment"]],
        [2, 3],
        [True, False],
        ["pinned", "changed"],
        ["read_only", "propose", "contact"],
    ):
        compiled = policy(
            tool={"mode": mode, "scopes": scopes, "tier": tier, "active": active},
            agent={"autonomy": autonomy, "clearance": 2, "scopes": ["read:issue"]},
            pin={"status": status},
        )
        seen.add(("issue" in names(compiled), decision(compiled).verdict))
    assert seen == {(True, "allow"), (True, "ask"), (False, "deny")}


def test_a_narrowed_run_sees_only_its_tools():
    both = policy(tools={"close": {"server": "tracker", **WRITE}})
    assert names(both, narrowed={"issue"}) == ["issue"]
    assert names(both, narrowed=set()) == []


def test_only_an_agent_that_can_be_made_to_wait_gets_the_waiting_tool():
    assert names(policy()) == ["issue"]
    assert names(policy(tool=WRITE)) == ["issue", "govsite_check_approval"]
    assert names(policy(tool={"tier": 4}, agent={"clearance": 4})) == ["issue", "govsite_check_approval"]


def test_a_scoped_argument_is_shown_only_to_its_holders():
    tool = {"argument_scopes": {"fields.status": "write:status"}}
    for scopes, shown in [([], ["note"]), (["write:status"], ["status", "note"])]:
        [listing] = tool_list(policy(tool=tool, agent={"scopes": ["read:issue", *scopes]}), "bot")
        assert list(listing["inputSchema"]["properties"]["fields"]["properties"]) == shown


@pytest.mark.parametrize("junk", [{"dependentSchemas": 5}, {"prefixItems": [{"properties": 5}]}], ids=str)
def test_junk_in_a_valid_schema_withholds_that_tool_alone(junk):
    others = {"other": {"server": "tracker", "mode": "read", "scopes": ["read:issue"]}}
    schema = SCHEMA | DRAFT_7 | junk
    assert names(policy(schema=schema, tools=others)) == ["issue", "other"]

    compiled = policy(schema=schema, tools=others, tool={"argument_scopes": {"owner": "write:owner"}})
    assert names(compiled) == ["other"]
    assert decision(compiled).reason == "not_pinned"
    [problem] = [problem for problem in check(compiled.snapshot) if problem.place == ("tools", "issue")]
    assert problem.warning
    assert "inputSchema is malformed" in problem.message
