"""How a request stands: what was decided, and what then came of it."""

from collections.abc import Sequence
from itertools import groupby

from django.utils import timezone

from gateway.models import Action, Approval
from gateway.runtime.wording.actions import NOT_IN_TIME, of_action
from gateway.runtime.wording.words import Wording, worded

State, Undo = Action.State, Action.Undo

NOTHING_HAS_RUN = "Nothing has run."
ENDINGS: dict[str, str] = {
    Approval.State.REJECTED: "A person rejected it.",
    Approval.State.EXPIRED: NOT_IN_TIME,
    Approval.State.WITHDRAWN: "It was withdrawn.",
}
# The first of these that any step is in gives its word to the whole.
_BEFORE_UNDOS = (State.UNKNOWN, State.FAILED, State.REFUSED)
_AFTER_UNDOS = (State.SENDING, State.QUEUED, State.CANCELLED, State.UNREPORTED, State.DONE)
# Of one step, and of several. Any other step has not run.
_FATES: dict[str, tuple[str, str]] = {
    State.SENDING: ("is running", "are running"),
    State.DONE: ("is applied", "are applied"),
    State.UNREPORTED: ("was let through", "were let through"),
    State.FAILED: ("failed", "failed"),
    State.UNKNOWN: ("may have run", "may have run"),
    State.REFUSED: ("was refused by the policy", "were refused by the policy"),
}
_UNDO_FATES: dict[str, tuple[str, str]] = {
    Undo.QUEUED: ("is to be undone", "are to be undone"),
    Undo.SENDING: ("is being undone", "are being undone"),
    Undo.UNDONE: ("is undone", "are undone"),
    Undo.UNKNOWN: ("may have been undone", "may have been undone"),
    **dict.fromkeys((Undo.FAILED, Undo.CONFLICT, Undo.KEPT), ("is still applied", "are still applied")),
}
_NOT_RUN = ("has not run", "have not run")


def decision_on(approval: Approval) -> str:
    """One that is overdue has expired, whether or not a gateway has closed it yet."""
    overdue = approval.state == Approval.State.WAITING and approval.expires_at <= timezone.now()
    return str(Approval.State.EXPIRED if overdue else approval.state)


def can_be_decided(approval: Approval) -> bool:
    return decision_on(approval) == Approval.State.WAITING


def of_request(approval: Approval, steps: Sequence[Action] | None = None) -> Wording:
    """Its word is the decision until something has come of it. `steps` are all of its actions, if they are at hand."""
    steps = list(approval.actions.all()) if steps is None else steps
    decision = decision_on(approval)
    if decision != Approval.State.APPROVED and not any(map(has_begun, steps)):
        why = next((step.detail for step in steps if step.detail), ENDINGS.get(decision, ""))
        return worded(decision, NOTHING_HAS_RUN, why)
    word = decision if approval.state == Approval.State.WAITING else _outcome(steps)
    return worded(word, of_action(steps[0]).sentence if len(steps) == 1 else of_steps(steps))


def has_begun(step: Action) -> bool:
    """Whether anything was, or may have been, tried."""
    return step.state not in (*Action.UNSENT, State.CANCELLED)


def of_steps(steps: Sequence[Action]) -> str:
    """Such as "Step 1 is applied. Steps 2 to 4 have not run." """
    if not any(map(has_begun, steps)):
        return NOTHING_HAS_RUN
    said, last = [], 0
    for (one, several), alike in groupby(steps, _fate):
        first, last = last + 1, last + len(list(alike))
        between = "and" if last == first + 1 else "to"
        said.append(f"Step {first} {one}." if first == last else f"Steps {first} {between} {last} {several}.")
    return " ".join(said)


def doubt_about(call: str, *, undo: bool = False) -> str:
    """For a message that has only the name of a call whose outcome, or whose undo's, is unknown."""
    return f"{call} {(_UNDO_FATES[Undo.UNKNOWN] if undo else _FATES[State.UNKNOWN])[0]}"


def _fate(step: Action) -> tuple[str, str]:
    return _UNDO_FATES.get(step.undo_state) or _FATES.get(step.state, _NOT_RUN)


def _outcome(steps: Sequence[Action]) -> str:
    states, undos = {step.state for step in steps}, {step.undo_state for step in steps} - {Undo.NONE}
    if not undos or states.intersection(_BEFORE_UNDOS):
        return next(state for state in (*_BEFORE_UNDOS, *_AFTER_UNDOS, *states) if state in states)
    if undos == {Undo.UNDONE}:
        return "rolled_back"
    return "rolling_back" if undos <= {Undo.QUEUED, Undo.SENDING, Undo.UNDONE} else "rollback_incomplete"
