import json

import pytest
from django.core.management import CommandError

from gateway.policy.controls.tool_list import reachable
from gateway.registry.in_force import current_policy


def tools(site, agent):
    return {row["id"]: row for row in json.loads(site.command("tools", agent, "--json"))}


def test_it_shows_what_the_agent_is_served_and_why_not_the_rest(site):
    site.apply(
        tools={"get": {"tier": 4}, "remove": {"active": False}, "put": {"argument_scopes": {"value": "write:value"}}},
        agents={"retired": {"scopes": ["read:store"], "active": False}},
    )
    reasons = {name: row["reason"] for name, row in tools(site, "reader").items()}
    assert reasons == {"echo": None, "get": "clearance", "put": "missing_scope", "remove": "tool_inactive"}
    assert {row["why"] for row in tools(site, "retired").values()} == {"The agent is switched off."}
    for agent in ("reader", "writer", "retired"):
        shown = [name for name, row in tools(site, agent).items() if row["reachable"]]
        assert shown == [tool.name for tool in reachable(current_policy(), agent)]

    printed = site.command("tools", "writer")
    assert "Reaches 2 of 4 registered tools." in printed
    assert ["put", "store", "write", "3", "yes", "value"] in [line.split() for line in printed.splitlines()]
    assert "The tool is tier 4, and the clearance is 3." in printed.partition("Withheld")[2]


def test_an_unknown_agent_is_bad_input(site):
    with pytest.raises(CommandError, match="no agent named nobody") as refusal:
        site.command("tools", "nobody")
    assert refusal.value.returncode == 2
