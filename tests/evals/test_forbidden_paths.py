import pytest

from evals.forbidden_paths import audit
from gateway.policy.controls import access, tool_list
from gateway.policy.tools import Tool
from gateway.policy.written.specs import Snapshot

OWNER, STATUS = "write:issue.owner", "write:issue.status"
UPDATES = {"type": "array", "items": {"type": "object", "properties": {"owner": {}, "note": {}}}}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}, "updates": UPDATES}}
WRITE = {"server": "tracker", "scopes": ["write:notes"]}
TOOLS = {
    "close": {"server": "tracker", "scopes": [STATUS]},
    "edit": WRITE | {"argument_scopes": {"updates[].owner": OWNER}},
}
SAME_COMMAND = {"command": ["./tracker", "--serve"]}


def snapshot(second=SAME_COMMAND, schema=SCHEMA, pinned=True, sections=None, **tools):
    tools = TOOLS | tools
    pins = {n: {"definition": {"name": t.get("remote_name", n), "inputSchema": schema}} for n, t in tools.items()}
    return Snapshot(
        servers={"tracker": {"command": ["tracker", "--serve"]}, "second": second},
        tools=tools,
        agents={"clerk": {"autonomy": "act", "scopes": ["write:notes"]}, "reader": {"scopes": ["read:notes"]}},
        pins=pins if pinned else {},
        **(sections or {}),
    )


def ways(policy, forbidden=()):
    found = audit(policy, forbidden)
    assert found.closed == (not found.paths)
    assert all(path.agent == "clerk" for path in found.paths)
    return {(path.tool, path.argument, path.way) for path in found.paths}


def undoing(**inverse):
    return WRITE | {"undo": inverse}


def twin(remote_name, **more):
    return WRITE | {"server": "second", "remote_name": remote_name, **more}


def test_a_forbidden_tool_is_closed_under_every_name_and_to_undo():
    assert not ways(snapshot(alias=WRITE | {"remote_name": "close"}, note=undoing(tool="alias")))


def test_a_twin_on_a_server_with_the_same_command_is_a_path():
    assert ways(snapshot(shut=twin("close"))) == {("shut", "", "list"), ("shut", "", "call")}
    assert ways(snapshot(amend=twin("edit"))) == {("amend", "updates[].owner", way) for way in ("list", "call")}
    assert str(audit(snapshot(shut=twin("close")), ()).paths[1]) == f"clerk can use shut, which exercises {STATUS}."


def test_a_tool_of_the_same_name_on_another_program_is_no_path():
    assert not ways(snapshot(second={"command": ["calendar"]}, shut=twin("close")))


def test_neither_a_missing_pin_nor_a_rule_counts_as_closing_a_path():
    rules = {"rules": {"never": {"when": "true", "then": "deny"}}}
    assert ("shut", "", "call") in ways(snapshot(pinned=False, shut=twin("close")))
    assert ("shut", "", "call") in ways(snapshot(sections=rules, shut=twin("close")))


def test_undo_and_before_calls_of_a_twin_are_paths():
    hidden = twin("close", scopes=["read:other"], mode="read")
    policy = snapshot(shut=hidden, note=undoing(tool="shut", before={"tool": "shut"}))
    assert ways(policy) == {("shut", "", "undo"), ("shut", "", "before")}
    assert {path.through for path in audit(policy, ()).paths} == {"note"}
    assert ways(snapshot(shut=hidden, note=WRITE | {"preview": {"tool": "shut"}})) == {("shut", "", "preview")}


@pytest.mark.parametrize(("key", "found"), [("updates", {("amend", "updates[].owner", "undo")}), ("id", set())])
def test_an_undo_is_a_path_only_if_it_can_send_the_argument(key, found):
    note = undoing(tool="amend", args={key: "before"})
    assert ways(snapshot(amend=twin("edit", scopes=["write:other"]), note=note)) == found


def test_scopes_that_the_installation_forbids_count():
    policy = snapshot(wipe={"server": "tracker", "scopes": ["write:wipe"]}, erase=twin("wipe"))
    assert not ways(policy)
    assert ("erase", "", "call") in ways(policy, ["write:wipe"])


@pytest.mark.parametrize(
    ("removed", "opened"),
    [
        (["needs_forbidden_scope"], {("close", "", "undo")}),
        (["needs_forbidden_scope", "lacks_scope"], {("close", "", "undo"), ("close", "", "call")}),
        (["sends_scoped_argument"], {("edit", "updates[].owner", "call"), ("edit", "updates[].owner", "undo")}),
    ],
)
def test_the_audit_opens_when_a_decision_loses_a_control(monkeypatch, removed, opened):
    policy = snapshot(note=undoing(tool="close"), memo=undoing(tool="edit", args={"updates": "before"}))
    assert not ways(policy)
    for control in removed:
        monkeypatch.setattr(access, control, lambda *_: None)
    assert {(p.tool, p.argument, p.way) for p in audit(policy, ()).paths if p.agent == "clerk"} == opened


def test_the_audit_opens_when_the_tool_list_is_not_filtered(monkeypatch):
    monkeypatch.setattr(tool_list, "is_listed", lambda policy, agent, tool: agent.name == "clerk")
    assert ways(snapshot()) == {("close", "", "list")}


def test_the_audit_opens_when_a_schema_shows_a_forbidden_argument(monkeypatch):
    view_for, holder = Tool.view_for, type("Holder", (), {"scopes": {OWNER}})
    monkeypatch.setattr(Tool, "view_for", lambda tool, agent: view_for(tool, holder))
    assert ways(snapshot()) == {("edit", "updates[].owner", "list")}


def test_only_reachable_writes_with_open_objects_are_unreviewed():
    schema = {"type": "object", "properties": {"fields": {"type": "object"}}}
    look = {"server": "tracker", "mode": "read", "scopes": ["read:notes"]}
    found = audit(snapshot(schema=schema, edit=WRITE, look=look), ())
    assert found.closed
    assert [(each.agent, each.tool, each.argument) for each in found.unreviewed] == [("clerk", "edit", "fields")]
