import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.controls.tool_list import tool_list
from tests.policy.examples import decision, policy, snapshot

ALIAS = {"server": "tracker", "remote_name": "issue", "mode": "read", "scopes": ["read:issue"]}
WHOLE = {"scopes": ["write:commitment"]}
ARGUMENT = {"argument_scopes": {"owner": "write:issue.owner"}}


@pytest.mark.parametrize("active", [True, False])
def test_a_forbidden_tool_is_forbidden_under_every_name(active):
    compiled = policy(tool=WHOLE | {"active": active}, tools={"alias": ALIAS})
    assert decision(compiled, tool="alias").reason == "forbidden_scope"
    assert tool_list(compiled, "bot") == []


@pytest.mark.parametrize("own", [{}, {"owner": "read:issue"}])
def test_a_forbidden_argument_is_forbidden_under_every_name(own):
    compiled = policy(tool=ARGUMENT, tools={"alias": ALIAS | {"argument_scopes": own}})
    assert decision(compiled, {"owner": "ann"}, tool="alias").reason == "argument_scope"
    assert decision(compiled, {"title": "a"}, tool="alias").verdict == "allow"
    assert ["owner" in tool["inputSchema"]["properties"] for tool in tool_list(compiled, "bot")] == [False, False]


@pytest.mark.parametrize(
    "url",
    [
        "https://tracker.example/mcp",
        "https://TRACKER.example:443/mcp/",
        "http://ann@tracker.example./x/../%6dcp?again=1",
    ],
)
def test_a_second_server_at_the_same_address_is_the_same_server(url):
    compiled = policy(tool=WHOLE, servers={"again": {"url": url}}, tools={"alias": ALIAS | {"server": "again"}})
    assert decision(compiled, tool="alias").reason == "forbidden_scope"


def test_a_tool_of_the_same_name_on_another_server_is_untouched():
    servers = {"other": {"url": "https://other.example/mcp"}}
    compiled = policy(tool=WHOLE, servers=servers, tools={"alias": ALIAS | {"server": "other"}})
    assert decision(compiled, tool="alias").verdict == "allow"


def test_an_ordinary_scope_stays_with_its_own_name():
    compiled = policy(tool={"scopes": ["read:private"]}, tools={"alias": ALIAS})
    assert decision(compiled, tool="alias").verdict == "allow"


def test_the_holder_of_a_scope_that_became_forbidden_counts_as_switched_off():
    compiled = policy(also_forbidden={"write:issue"})
    assert decision(compiled).reason == "agent_inactive"
    assert tool_list(compiled, "bot") == []


def test_granting_a_forbidden_scope_is_an_error_even_to_an_agent_that_is_switched_off():
    [problem] = check(snapshot(agent={"scopes": ["write:commitment"], "active": False}))
    assert (problem.place, problem.warning) == (("agents", "bot", "scopes"), False)
