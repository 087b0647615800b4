"""What a server does to its definitions, from the listing to the call."""

import io
import json

import pytest
from django.core.management import call_command

from gateway.models import Tool
from gateway.registry.in_force import current_policy
from gateway.runtime.sending import servers

PLACE = "/inputSchema/properties/fields/default"
READ = {"server": "store", "mode": "read", "scopes": ["read:store"]}
URL = "postgresql://app:postgres@db.example/shop"


def search(kinds="ab", default="one", **more):
    properties = {"kind": {"enum": list(kinds)}, "fields": {"type": "string", "default": default}}
    return {"name": "search", "inputSchema": {"type": "object", "properties": properties}, **more}


def apply(site, definition, env=None, **tool):
    server = site.recorder(tools=[definition]) | {"env": env or {}}
    return site.apply(servers={"store": server}, tools={definition["name"]: READ | tool})


def lock(site):
    site.command("policy", "lock", site.folder / "policy.yaml")
    return (site.folder / "policy.lock.json").read_text()


def test_another_order_costs_neither_the_pin_nor_a_vote(site):
    apply(site, search(), mode="write", quorum=2)
    writer = site.caller("writer")
    approval = writer.call("search", kind="a").approval
    site.vote(approval, site.user("first", "approvers"))
    site.recorder(tools=[search("ba")])
    assert "no change" in site.command("servers", "sync")
    locked = json.loads(lock(site))
    assert locked["servers"]["store"]["search"] == search()
    locked["servers"]["store"]["search"] = search("ba")
    (site.folder / "policy.lock.json").write_text(json.dumps(locked))
    apply(site, search("ba"), mode="write", quorum=2)
    site.vote(approval, site.user("second", "approvers"))
    writer.wait(approval)
    assert site.received() == [{"tool": "search", "arguments": {"kind": "a"}}]


def test_the_place_that_changed_is_named_and_can_be_unpinned(site):
    apply(site, search())
    locked = lock(site)
    site.recorder(tools=[search(default="two")])
    assert PLACE in site.command("servers", "sync")
    pages = site.pages(site.user("root", admin=True))
    assert PLACE in pages.get("/tools/search/").text
    assert PLACE in pages.get(f"/admin/gateway/tool/{Tool.objects.get(name='search').pk}/change/").text

    apply(site, search(default="three"), unpinned=[PLACE])
    reader = site.caller("reader")
    assert reader.tools()["search"]["inputSchema"] == search()["inputSchema"]
    assert reader.call("search", kind="a")["structuredContent"] == {"kind": "a"}
    assert "no change" in site.command("servers", "sync")
    assert lock(site) == locked


def test_a_change_beside_an_unpinned_place_stops_the_send_and_withholds_the_tool(site, monkeypatch):
    monkeypatch.setattr(servers, "record_catalog", lambda *_, **__: None)
    apply(site, search(), unpinned=[PLACE])
    site.recorder(tools=[search("abc", default="two")])
    assert "has changed the definition" in site.caller("reader").call("search").text
    assert site.received() == []
    assert "/kind/enum" in site.command("servers", "sync")
    apply(site, search("abc"), unpinned=[PLACE, "/title"])
    assert "has changed" in current_policy().tools["search"].pin_fault


def test_an_ordinary_password_leaves_names_schemas_and_results_alone_but_for_its_url(site):
    definition = search(default="postgres", name="postgres_query")
    apply(site, definition, {"DATABASE_URL": URL})
    reader = site.caller("reader")
    assert reader.tools()["postgres_query"]["inputSchema"] == definition["inputSchema"]
    answer = reader.call("postgres_query", fields=f"postgres is at {URL}")
    assert answer["structuredContent"] == {"fields": "postgres is at [secret]"}


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        (search(default="sample-token"), "holds one of its server's secrets"),
        (search(execution={"taskSupport": "required"}), "only as a task"),
    ],
)
def test_a_tool_that_could_not_work_is_withheld_with_the_reason(site, definition, reason):
    apply(site, definition, {"API_TOKEN": "sample-token"})
    assert "sample-token" not in lock(site)
    apply(site, definition, {"API_TOKEN": "sample-token"})
    assert reason in current_policy().tools["search"].pin_fault
    assert "search" not in site.caller("reader").tools()


@pytest.mark.parametrize(("password", "warned"), [("postgres", True), ("n0t-a-word", False)])
def test_an_import_warns_of_an_ordinary_password(site, password, warned):
    entry = {"command": "run", "env": {"DATABASE_URL": f"postgresql://app:{password}@db.example/shop"}}
    (site.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"db": entry}}))
    notes = io.StringIO()
    call_command("servers", "import", str(site.folder / "mcp.json"), stdout=io.StringIO(), stderr=notes)
    assert ("ordinary word as the password in env.DATABASE_URL" in notes.getvalue()) == warned
