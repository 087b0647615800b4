"""How arguments are laid out, on a request's page and in a row of the inbox."""

import pytest

from gateway.models import Action
from gateway.models.sealing import seal
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import Snapshot
from gateway.web.approvals.arguments.layout import MOST_LINES, found_in, lay_out
from gateway.web.approvals.arguments.readings import Readings
from gateway.web.approvals.glances import glance_at

TOOLS = {
    "edit": ["path"],
    "write_file": ["path", "content"],
    "bash": ["command"],
    "apply_patch": ["command"],
    "run_sql": ["query"],
}
UNIFIED = "--- a/x.sql\n+++ b/x.sql\n@@ -1,2 +1,2 @@\n keep\n--- note\n+new\n\\ No newline at end of file\n"
CODEX = "*** Begin Patch\n*** Delete File: a\n*** Update File: b\n@@ def f():\n-old\n+new\n*** End Patch"
CHANGED = [("removed", "old"), ("added", "new")]


@pytest.fixture(scope="module")
def policy():
    schemas = {name: {"properties": {key: {"type": "string"} for key in keys}} for name, keys in TOOLS.items()}
    pins = {
        name: {"definition": {"name": name, "description": "A command.", "inputSchema": {"type": "object"} | schema}}
        for name, schema in schemas.items()
    }
    tools = {name: {"server": "box"} for name in TOOLS}
    return compile_policy(Snapshot(servers={"box": {"command": ["box"]}}, tools=tools, pins=pins))


def laid_out(policy, tool, readings=None, **arguments):
    return lay_out(policy.tools[tool], arguments, readings or Readings())


@pytest.mark.parametrize("names", ["old_str new_str", "old_string new_string", "oldString newString"])
def test_an_old_and_a_new_text_are_a_diff_and_the_other_arguments_stay(policy, names):
    layout = laid_out(policy, "edit", all=True, **dict(zip(names.split(), ["old", "new"], strict=True)))
    assert ([each.lines for each in layout.changes], layout.values) == ([CHANGED], {"all": True})


def test_writing_a_masks_marker_back_is_shown_as_a_change(policy):
    text = "key=[masked]\n" + "line\n" * 20
    layout = laid_out(policy, "write_file", Readings({"content": f"{text}old\n"}), content=f"{text}new\n")
    warning, *lines = layout.changes[0].lines
    assert "would write [masked] itself" in warning.text
    assert lines[:2] == [("removed", "key=(what [masked] hides)"), ("added", "key=[masked]")]


def test_each_edit_of_a_list_keeps_its_other_keys(policy):
    edit = {"oldText": "old", "newText": "new"}
    layout = laid_out(policy, "edit", edits=[edit, edit | {"file": "b"}])
    assert [(each.lines, each.values) for each in layout.changes] == [(CHANGED, {}), (CHANGED, {"file": "b"})]


@pytest.mark.parametrize(
    "arguments",
    [
        {"old_path": "a", "new_path": "b"},
        {"old_str": "a", "new_str": None},
        {"old_str": "a", "new_str": "a"},
        {"edits": [{"oldText": "a", "newText": "b"}, {"delete": "c"}]},
        {"edits": []},
        {"body": f"Please see:\n- this\n{UNIFIED}"},
        {"old_str": "a", "new_str": "\n" * (MOST_LINES + 1)},
    ],
)
def test_anything_else_is_shown_as_it_was_sent(policy, arguments):
    layout = laid_out(policy, "edit", **arguments)
    assert (layout.changes, layout.values) == ([], arguments)


@pytest.mark.parametrize(
    ("tool", "name", "patch", "kinds"),
    [
        ("edit", "input", UNIFIED, "heading heading heading same removed added heading"),
        ("apply_patch", "command", CODEX, "heading heading heading heading removed added heading"),
    ],
)
def test_a_patch_is_a_diff_with_all_of_its_lines(policy, tool, name, patch, kinds):
    [change] = laid_out(policy, tool, **{name: patch}).changes
    signs = {"added": "+", "removed": "-", "same": " ", "heading": ""}
    assert [kind for kind, _ in change.lines] == kinds.split()
    assert [signs[kind] + text for kind, text in change.lines] == patch.splitlines()
    assert found_in(policy.tools[tool], {name: patch}) == []


@pytest.mark.parametrize(("tool", "name"), [("bash", "command"), ("run_sql", "query"), ("write_file", "content")])
def test_what_a_shell_runs_or_a_file_gets_never_passes_for_a_patch(policy, tool, name):
    layout = laid_out(policy, tool, **{name: CODEX})
    assert (layout.changes, [code.text for code in layout.code]) == ([], [CODEX])


def test_a_whole_file_shows_every_changed_line_and_a_new_one_says_so(policy):
    old, new = "same\n" * 100 + "old\n" * 500, "same\n" * 100 + "new\n" * 500
    [change] = laid_out(policy, "write_file", Readings(present={"content": old}), content=new).changes
    assert (change.lines[0], len(change.lines)) == (("gap", "97 unchanged lines"), 1004)
    [change] = laid_out(policy, "write_file", Readings(absent={"content": "ENOENT"}), content="new").changes
    assert (change.caption, change.lines) == ("a new file", [("gap", "ENOENT"), ("added", "new")])


@pytest.mark.parametrize(
    ("path", "before", "captions"),
    [
        ("a", {"value": {"content": "old"}}, ["before and after"]),
        ("a", {"error": "ENOENT: no such file: a"}, ["a new file"]),
        ("a", {"error": "Permission denied: a"}, []),
        ("not found", {"error": "Permission denied: not found"}, []),
    ],
)
def test_what_an_undo_read_serves_as_the_file(policy, path, before, captions):
    inverse = {"args": {"path": "args.path", "content": "before.content"}}
    action = Action(tool="write_file", arguments={"path": path, "content": "new"}, inverse=inverse, before=seal(before))
    assert [change.caption for change in glance_at(policy, action, mine=True).changes] == captions


@pytest.mark.parametrize(
    ("tool", "arguments", "whole"),
    [
        ("edit", {"path": "a", "old_str": "old", "new_str": "new"}, True),
        ("edit", {"old_str": "old", "new_str": "new\n" * 30}, False),
        ("edit", {"old_str": "old", "new_str": "n" * 500}, False),
        ("edit", {"edits": [{"oldText": "old", "newText": "new"}] * 9}, False),
        ("edit", dict.fromkeys("abcdefgh", 1), True),
        ("edit", dict.fromkeys("abcdefghi", 1), False),
        ("edit", {"n" * 500: 1}, False),
        ("edit", {"path": ["a" * 900]}, False),
        ("bash", {"command": "true\ntrue"}, True),
        ("bash", {"command": "true" + "\n" * 30 + "rm x"}, False),
        ("write_file", {"content": "x" * 200_000}, False),
    ],
)
def test_a_glance_says_whether_it_shows_everything(policy, tool, arguments, whole):
    assert glance_at(policy, Action(tool=tool, arguments=arguments)).whole is whole


def test_a_glance_has_what_the_parser_found_and_keeps_types_apart(policy):
    arguments = {"a": 5, "b": "5", "c": "", "d": "five", "query": "DELETE FROM orders"}
    glance = glance_at(policy, Action(tool="run_sql", arguments=arguments))
    assert [field.text for field in glance.fields] == ["5", '"5"', '""', "five", "DELETE FROM orders"]
    assert (glance.alarming, glance.found[0].text) == (True, "deletes from orders, with no WHERE")
