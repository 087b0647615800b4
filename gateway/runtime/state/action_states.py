"""An action's states and their legal moves, and those of its undo. No other module changes either.

No move leads from `sending` back to a state from which an action is sent, so each is sent at most once.
"""

from collections.abc import Mapping

from django.db.models import QuerySet

from gateway.models import Action

State = Action.State
Undo = Action.Undo

# A restore makes whatever is unfinished `unknown`, since it may have run after the backup was made.
MOVES: Mapping[State, set[State]] = {
    State.STAGED: {State.WAITING, State.REFUSED, State.CANCELLED, State.UNKNOWN},
    State.WAITING: {State.WAITING, State.QUEUED, State.CANCELLED, State.UNKNOWN},
    State.QUEUED: {State.SENDING, State.WAITING, State.REFUSED, State.FAILED, State.CANCELLED, State.UNKNOWN},
    State.BUNDLED: {State.SENDING, State.WAITING, State.REFUSED, State.FAILED, State.CANCELLED, State.UNKNOWN},
    State.SENDING: {State.DONE, State.FAILED, State.UNKNOWN, State.UNREPORTED},
    State.UNREPORTED: {State.DONE, State.FAILED},
    # By a person's finding, or by an answer that came after its process was given up for dead.
    State.UNKNOWN: {State.DONE, State.FAILED, State.UNKNOWN},
    # Such an answer overrules the finding that it did not run.
    State.FAILED: {State.DONE},
}

# An undo that has stopped is queued again only by a person.
UNDO_MOVES: Mapping[Undo, set[Undo]] = {
    Undo.NONE: {Undo.QUEUED, Undo.KEPT},
    Undo.QUEUED: {Undo.SENDING, Undo.FAILED, Undo.CONFLICT, Undo.UNKNOWN},
    Undo.SENDING: {Undo.UNDONE, Undo.FAILED, Undo.UNKNOWN},
    Undo.FAILED: {Undo.QUEUED, Undo.KEPT, Undo.UNDONE, Undo.UNKNOWN},
    Undo.CONFLICT: {Undo.QUEUED, Undo.KEPT, Undo.UNDONE, Undo.UNKNOWN},
    Undo.UNKNOWN: {Undo.QUEUED, Undo.KEPT, Undo.UNDONE, Undo.FAILED, Undo.UNKNOWN},
    Undo.KEPT: {Undo.UNDONE},
}


class IllegalMove(Exception):
    """A fault in the gateway. Raising it rolls the transaction back, so nothing is sent."""


def move(action: Action, state: State, **columns: object) -> None:
    """The move is judged by the stored state, so a stale copy of the action cannot make it twice."""
    _change(action, _able_to_reach(state, _row_of(action)), state=state, **columns)


def move_all(actions: QuerySet[Action], state: State, **columns: object) -> None:
    if actions.count() != _able_to_reach(state, actions).update(state=state, **columns):
        raise IllegalMove(f"Some of these actions cannot become {state}.")


def move_undo(action: Action, state: Undo, **columns: object) -> None:
    sources = [source for source, targets in UNDO_MOVES.items() if state in targets]
    _change(action, _row_of(action).filter(undo_state__in=sources), undo_state=state, **columns)


def _able_to_reach(state: State, actions: QuerySet[Action]) -> QuerySet[Action]:
    return actions.filter(state__in=[source for source, targets in MOVES.items() if state in targets])


def _row_of(action: Action) -> QuerySet[Action]:
    return Action.objects.filter(id=action.id)


def _change(action: Action, row: QuerySet[Action], **columns: object) -> None:
    if not row.update(**columns):
        raise IllegalMove(f"Action {action.id} cannot become {columns.get('state') or columns['undo_state']}.")
    for name, value in columns.items():
        setattr(action, name, value)
