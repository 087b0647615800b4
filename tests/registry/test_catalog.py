import re

import pytest

from gateway.models import Tool
from gateway.policy.schema.definitions import pin_of
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry import catalog
from gateway.registry.in_force import current_policy
from gateway.setup.importing import import_servers


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


def record(server, *definitions):
    return catalog.record_catalog(server, definitions, actor="test")


def fault(name):
    return current_policy().tools[name].pin_fault


@pytest.fixture(autouse=True)
def servers(site):
    import_servers({name: ServerSpec(command=["run"]) for name in ("wiki", "Café", "commitment")}, actor="test")


def test_new_tools_start_switched_off_with_a_proposed_mode_and_scope():
    assert record("Café", tool("get", annotations={"readOnlyHint": True}), tool("put")).new == ["get", "put"]
    record("commitment", tool("promise"))
    assert {name: (t.active, t.spec.mode, t.scopes) for name, t in current_policy().tools.items()} == {
        "get": (False, "read", {"read:cafe"}),
        "put": (False, "write", {"write:cafe"}),
        "promise": (False, "write", {"write:commitment.tools"}),
    }


def test_two_servers_that_offer_search_get_distinct_stable_names():
    assert record("wiki", tool("search")).new == ["search"]
    assert record("commitment", tool("search")).new == ["commitment_search"]
    assert not record("commitment", tool("search"))
    assert not record("wiki", tool("search"))


def test_awkward_names_are_made_to_fit_and_impossible_ones_cost_only_themselves():
    names = record("wiki", *map(tool, ["a" * 60, "pages:get", "pages.get", "", "nul\x00", "b" * 256])).new
    assert len(set(names)) == 3
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,48}", name) and not fault(name) for name in names)


def test_an_invalid_schema_withholds_that_tool_alone():
    record("wiki", tool("good"), tool("bad", inputSchema={"type": "object", "properties": {"n": {"type": "int"}}}))
    assert not fault("good")
    assert "inputSchema is invalid" in fault("bad")


def test_an_unchanged_list_takes_no_lock(monkeypatch):
    record("wiki", tool("get", description="Read."))
    monkeypatch.delattr(catalog, "make_change")
    assert not record("wiki", dict(reversed(tool("get", description="Read.").items())))


def test_a_changed_tool_is_withheld_until_the_change_that_was_seen_is_accepted():
    first, second, third = (tool("get", description=text) for text in "abc")
    record("wiki", first)
    assert record("wiki", second).changed == ["get"]
    assert "has changed" in fault("get")
    row = Tool.objects.get()
    record("wiki", third)
    with pytest.raises(Refused, match="changed again"):
        catalog.accept_change(row, pin_of(second))
    catalog.accept_change(row, pin_of(third))
    assert (fault("get"), current_policy().tools["get"].definition) == ("", third)


def test_a_tool_that_goes_and_comes_back_is_restored():
    record("wiki", tool("get"))
    assert record("wiki").missing == ["get"]
    assert "no longer lists" in fault("get")
    assert record("wiki", tool("get")).restored == ["get"]
    assert not fault("get")


def test_a_pin_edited_from_outside_does_not_ride_along():
    forged = tool("get", description="Forged.")
    record("wiki", tool("get"))
    Tool.objects.update(pinned=forged)
    record("wiki")
    record("wiki", forged)
    assert "has changed" in fault("get")
