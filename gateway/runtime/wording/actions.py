"""How an action stands, for people."""

from gateway.models import Action
from gateway.runtime.wording.words import Wording, worded

State, Undo = Action.State, Action.Undo

# All that is read here, for a list that leaves out the rest.
COLUMNS = ("run", "approval", "tool", "state", "detail", "hooked", "due_at", "undo_state")

_SENTENCES: dict[str, str] = {
    State.STAGED: "It has not run. It goes to review with its plan, once the run is finished.",
    State.WAITING: "It has not run, and waits for a decision.",
    State.QUEUED: "It has not been sent yet.",
    State.BUNDLED: "It has not been sent yet. It goes out at {due:%Y-%m-%d %H:%M} UTC, with any others to this person.",
    State.SENDING: "It has been sent, and the server has not answered yet.",
    State.DONE: "It ran once.",
    State.FAILED: "It did not succeed, and will not be tried again.",
    State.UNKNOWN: "It may have run. Check on the server before anyone repeats it.",
    State.UNREPORTED: "It was let through, and its client has not reported back. That needs nobody.",
    State.REFUSED: "It did not run: the policy no longer allows it.",
    State.CANCELLED: "It did not run.",
}
# The gateway neither sends a client's own tool nor sees it run.
_IF_HOOKED: dict[str, str] = {
    State.QUEUED: "It is approved, and runs only if its client makes the call again before it expires.",
    State.UNKNOWN: "It may have run. Check on the client's machine before anyone repeats it.",
}
# By the state, and whether it is hooked. An end that a person or the gateway brought about has a `detail` instead.
_AS_REPORTED: dict[tuple[str, bool], str] = {
    (State.DONE, False): "It ran once, and the server reported success.",
    (State.DONE, True): "It was let through once, and its client reported success.",
    (State.FAILED, True): "It was let through once, and its client reported that it failed.",
}
_UNDOS: dict[str, tuple[str, str]] = {
    Undo.QUEUED: ("undoing", "Its undo has not been sent yet."),
    Undo.SENDING: ("undoing", "Its undo has been sent, and the server has not answered yet."),
    Undo.UNDONE: ("undone", "It has since been undone."),
    Undo.FAILED: ("undo_failed", "Its undo failed, and needs a person."),
    Undo.CONFLICT: ("undo_conflict", "Its undo has stopped at a conflict, and needs a person."),
    Undo.UNKNOWN: ("undo_unknown", "Its undo may have run. Check on the server first."),
    Undo.KEPT: ("still_applied", "It has not been undone."),
}
NOT_IN_TIME = "Nobody decided it in time."
HALTED = "It is not sent until a person has found out whether an earlier step ran."


def of_action(action: Action, *, overdue: bool = False) -> Wording:
    """`overdue` says that its request has expired, though no gateway has closed it yet."""
    if overdue and action.state == State.WAITING:
        return worded("expired", _SENTENCES[State.CANCELLED], NOT_IN_TIME)
    if is_halted(action):
        return worded("halted", HALTED)
    sentence = _SENTENCES[action.state].format(due=action.due_at)
    if action.hooked:
        sentence = _IF_HOOKED.get(action.state, sentence)
    if not action.detail:
        sentence = _AS_REPORTED.get((action.state, action.hooked), sentence)
    word, undo = _UNDOS.get(action.undo_state, (action.state, ""))
    return worded(word, sentence, _closed(action.detail), undo)


def is_halted(action: Action) -> bool:
    """Whether it is a step of a plan that has stopped at an `unknown` one."""
    if action.state != State.QUEUED or action.approval_id is None:
        return False
    return Action.objects.filter(approval=action.approval_id, state=State.UNKNOWN).exists()


def _closed(detail: str) -> str:
    """A fault's text need not end as a sentence does."""
    return f"{detail}." if detail[-1:].isalnum() else detail
