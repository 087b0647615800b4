"""An undo or a preview that could never be made is reported when the policy is saved."""

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.written.specs import Snapshot
from tests.servers.recorder import DEFAULT_TOOLS

BEFORE = {"tool": "get", "args": {"key": "args.key"}}
UNDO = {"before": BEFORE, "tool": "put", "args": {"key": "result.key", "value": "before.value"}}
REMOVE = {"before": None, "tool": "remove", "args": {"key": "args.key"}}


def draft(undo, preview=None, **remove):
    tools = {"get": {"mode": "read"}, "put": {"undo": UNDO | undo, "preview": preview}, "remove": remove}
    return Snapshot.model_validate(
        {
            "servers": {"store": {"command": ["store"]}},
            "tools": {name: {"server": "store"} | tool for name, tool in tools.items()},
            "pins": {tool["name"]: {"definition": tool} for tool in DEFAULT_TOOLS if tool["name"] in tools},
        }
    )


@pytest.mark.parametrize("undo", [{}, REMOVE])
def test_a_sound_undo_has_no_problem(undo):
    assert check(draft(undo)) == []


@pytest.mark.parametrize(
    ("undo", "remove", "place", "message"),
    [
        ({"tool": "putt"}, {}, "tool", "Did you mean put?"),
        ({"before": BEFORE | {"tool": "remove"}}, {}, "before.tool", "must be a read"),
        ({"before": BEFORE | {"args": {"key": "result.key"}}}, {}, "before.args.key", "result"),
        ({"before": None}, {}, "args.value", "before"),
        (REMOVE | {"tool": "get"}, {}, "tool", "undo nothing"),
        (REMOVE, {"mode": "contact"}, "tool", "contact tool"),
        (REMOVE, {"scopes": ["write:commitment"]}, "tool", "forbidden scope"),
        (REMOVE, {"argument_scopes": {"key": "write:commitment"}}, "args.key", "forbidden scope"),
        (REMOVE | {"args": {}}, {}, "args", "requires key"),
        (REMOVE | {"args": {"key": "args.key", "keys": "1"}}, {}, "args.keys", "no argument keys"),
        (REMOVE | {"args": {"key": "1"}}, {}, "args.key", "breaks the schema"),
        (REMOVE | {"args": {"key": "args.kee"}}, {}, "args.key", "Did you mean key?"),
        (REMOVE | {"args": {"key": "args."}}, {}, "args.key", "not a valid expression"),
    ],
)
def test_a_fault_is_an_error_at_its_place(undo, remove, place, message):
    [problem] = check(draft(undo, **remove))
    assert (".".join(problem.place), problem.warning) == (f"tools.put.undo.{place}", False)
    assert message in problem.message


@pytest.mark.parametrize("change", [{"scopes": ["write:commitment"]}, {"active": False}])
def test_an_undo_never_blocks_locking_down_the_tool_that_it_names(change):
    [problem] = check(draft(REMOVE, **change), previous=draft(REMOVE))
    assert problem.warning


@pytest.mark.parametrize(
    ("preview", "remove", "place", "message"),
    [
        ({"tool": "gets"}, {}, "tool", "Did you mean get?"),
        ({"tool": "remove"}, {}, "tool", "preview runs ahead of any approval"),
        ({"tool": "remove", "args": {"key": "'a'"}}, {"read_when": "args.key == 'b'"}, "args", "must be a read"),
        ({"tool": "remove"}, {"mode": "read", "scopes": ["write:commitment"]}, "tool", "no preview can use"),
        ({"args": {"key": "before.key"}}, {}, "args.key", "before"),
        ({"args": {}}, {}, "args", "requires key"),
        ({"compare": "valu"}, {}, "compare", "Did you mean value?"),
    ],
)
def test_a_fault_of_a_preview_is_an_error_at_its_place(preview, remove, place, message):
    assert check(draft({}, BEFORE | {"compare": "value"})) == []
    [problem] = check(draft({}, BEFORE | preview, **remove))
    assert (".".join(problem.place), problem.warning) == (f"tools.put.preview.{place}", False)
    assert message in problem.message
