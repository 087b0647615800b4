"""What a rollback would do, and what stands in its way."""

from django.db.models import Q

from gateway.models import Action, Run
from gateway.models.approvals import Actions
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


def fates_of(run: Run) -> dict[str, Actions]:
    return {name: to_roll_back(run).filter(fate).order_by("-sent_seq", "-seq") for name, fate in _FATES.items()}


def fates_fingerprint(run: Run) -> str:
    return fingerprint([list(actions.values_list("id", flat=True)) for actions in fates_of(run).values()])


def question_fingerprint(action: Action) -> str:
    return fingerprint((action.id, str(action.state), str(action.undo_state), action.undo_detail))
