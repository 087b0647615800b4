"""How an action stands, in words for its agent, which say what to do next."""

from gateway.models import Action, Vote
from gateway.models.prepared import Select
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL, MAX_WAIT_SECONDS
from gateway.policy.values import dump
from gateway.runtime.wording.actions import HALTED, is_halted
from gateway.runtime.wording.votes import lapsed

State = Action.State
_VOTES = Select(Vote, "approval_id = %s ORDER BY seq")


def describe(action: Action, *, plan_has_begun: bool = False) -> str:
    """It never quotes the server's result."""
    not_run = "This step has not run" if plan_has_begun else "Nothing has run"
    return " ".join(filter(None, [_state(action, not_run), *remarks(action)]))


def remarks(action: Action) -> list[str]:
    """What people have said or changed."""
    said = []
    if action.edited_by:
        said.append(f"{action.edited_by} edited the arguments to {dump(action.arguments)}.")
    votes = _VOTES(action.approval_id) if action.approval_id else []
    if noted := [vote for vote in votes if vote.note]:
        # A note about an earlier version would be taken for one about this.
        stale = lapsed(votes)
        said.extend(f"Note from {vote.username}: {dump(vote.note)}" for vote in noted if vote.id not in stale)
    return said


def _state(action: Action, not_run: str) -> str:
    request = action.approval_id or action.id
    wait = f'To wait, call {CHECK_APPROVAL["name"]} with id "{request}" and wait_seconds {MAX_WAIT_SECONDS}.'
    if action.hooked:
        wait = "Once it is approved, make the very same call again."
    match action.state:
        case State.WAITING:
            why = " ".join(question["message"] for question in action.questions)
            return f"{not_run}: {action.tool} is waiting for a person, as approval {request}. {why} {wait}"
        case State.STAGED:
            return (
                f"Nothing has run yet: {action.tool} is staged as a step of this run's plan. Do not repeat it. "
                "Go on as if it had succeeded: a person reviews the whole plan when the run is finished."
            )
        case State.UNREPORTED:
            return f"{action.tool} was let through."
        case State.QUEUED if action.hooked:
            return f"{action.tool} is approved. To run it, make the very same call again."
        case State.QUEUED if is_halted(action):
            return f"{action.tool} is approved and has not run yet. {HALTED}"
        case State.QUEUED if action.approval_id:
            return f"{action.tool} is approved and has not run yet. {wait}"
        case State.BUNDLED:
            due = f"{action.due_at:%Y-%m-%dT%H:%M:%SZ}"
            return f"The message is queued. It will be delivered at {due}, together with any others to this person."
        case State.QUEUED | State.SENDING:
            return f"{action.tool} is running now. Do not send it again. {wait}"
        case State.DONE:
            ran = "was approved and has run" if action.approval_id else "has run"
            return f"{action.tool} {ran}. {_after_running(action)}".strip()
        case State.FAILED:
            return f"{action.tool} failed. {action.detail}".strip()
        case State.UNKNOWN:
            return (
                f"{action.tool} may have run; do not repeat it. {action.detail.rstrip('.')}. "
                f"A person must find out what became of action {action.id}."
            )
        case State.REFUSED:
            return f"{not_run}: {action.tool} is no longer allowed by the policy. {action.detail}"
    return f"{not_run}: {action.tool} was cancelled. {action.detail}"


def _after_running(action: Action) -> str:
    return "It has since been undone." if action.undo_state == Action.Undo.UNDONE else action.detail
