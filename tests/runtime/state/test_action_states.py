import ast
from pathlib import Path

import pytest

import gateway
from gateway.models import Action
from gateway.runtime.state import action_states
from gateway.runtime.state.action_states import MOVES, IllegalMove, State, Undo


def reachable_from(state):
    found, new = set(), MOVES.get(state, set())
    while new := new - found:
        found |= new
        new = set().union(*(MOVES.get(each, ()) for each in new))
    return found


@pytest.mark.parametrize("state", sorted(set(State) - set(Action.UNSENT)))
def test_no_moves_lead_to_a_second_send(state):
    assert State.SENDING not in reachable_from(state)


def test_every_state_but_the_first_ones_can_be_reached():
    assert reachable_from(State.STAGED) | {State.STAGED, State.BUNDLED} == set(State)


def test_a_stale_copy_cannot_make_a_move_twice(site):
    site.apply()
    site.caller("writer").call("put", key="a", value=1)
    one, other = Action.objects.get(), Action.objects.get()
    action_states.move(one, State.CANCELLED, detail="First.")

    for move in (
        lambda: action_states.move(other, State.QUEUED),
        lambda: action_states.move_all(Action.objects.all(), State.QUEUED),
        lambda: action_states.move_undo(other, Undo.SENDING),
    ):
        with pytest.raises(IllegalMove):
            move()
    assert Action.objects.values_list("state", "undo_state", "detail").get() == ("cancelled", "", "First.")


def sets_a_state(node):
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
        return node.attr == "undo_state" or (node.attr == "state" and ast.unparse(node.value) != "approval")
    is_update = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "update"
    return is_update and any(keyword.arg in ("state", "undo_state") for keyword in node.keywords)


def test_no_other_module_changes_an_actions_state():
    sources = {path: path.read_text() for path in Path(gateway.__file__).parent.rglob("*.py")}
    about_actions = {path: ast.parse(text) for path, text in sources.items() if "Action" in text}
    setters = [path for path, tree in about_actions.items() if any(map(sets_a_state, ast.walk(tree)))]
    assert setters == [Path(action_states.__file__)]
