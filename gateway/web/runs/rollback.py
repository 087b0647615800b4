"""What a rollback would do, and what stands in its way."""

from django.db.models import Case, Q, Value, When

from gateway.models import Action, Run
from gateway.runtime.approvals.interventions import may_settle, to_roll_back
from gateway.runtime.state.approvers import in_words, quorums_of
from gateway.web.forms.on_screen import fingerprint
from gateway.web.roles import Viewer

State, Undo = Action.State, Action.Undo
_STAYS = Q(undo_call="") | Q(undo_state__in=(Undo.KEPT, Undo.CONFLICT, Undo.UNKNOWN))
_FATES = {
    "undone": Action.LEFT_APPLIED & ~_STAYS,
    "kept": Action.LEFT_APPLIED & _STAYS,
    "cancelled": ~Action.LEFT_APPLIED,
}


def obstacle_to_rollback(viewer: Viewer, run: Run) -> str:
    actions = to_roll_back(run)
    tools = actions.order_by().values("tool", "approvers", "quorum", "questions").distinct()
    kinds = [Action(run=run, **each) for each in tools]
    if not kinds:
        return "This run has nothing to roll back."
    if not may_settle(viewer.policy, viewer.user, kinds):
        return f"It takes {in_words(quorums_of(viewer.policy, kinds), 'and')}."
    if run.ended_at is None:
        return "The run is still running. End it first."
    if actions.filter(state__in=(State.SENDING, State.UNKNOWN)).exists():
        return "The outcome of one of its actions is not known. Wait for it, or resolve it."
    return ""


def fates_of(run: Run) -> dict[str, list[str]]:
    """The ids of the actions that would meet each fate, newest first."""
    fate = Case(*(When(condition, then=Value(name)) for name, condition in _FATES.items()))
    fates: dict[str, list[str]] = {name: [] for name in _FATES}
    for action_id, name in to_roll_back(run).order_by("-sent_seq", "-seq").values_list("id", fate):
        fates[name].append(action_id)
    return fates


def question_fingerprint(action: Action) -> str:
    return fingerprint((action.id, str(action.state), str(action.undo_state), action.undo_detail))
