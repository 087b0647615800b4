"""What a person does to a run: end it, roll it back, resolve an action and steer an undo."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods, require_POST

from gateway.models import Action, Run
from gateway.refusals import Refused
from gateway.runtime.approvals import interventions
from gateway.runtime.runs.task_runs import finish_run
from gateway.runtime.state.approvers import in_words, quorums_of
from gateway.web.roles import Viewer, page, status_of
from gateway.web.runs.pages import BULKY, MOST_ACTIONS, run_page

State, Undo = Action.State, Action.Undo
_FINDINGS = {"ran": True, "did-not-run": False}


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def end(request: HttpRequest, viewer: Viewer, run_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=run_id)
    if not viewer.may_end(run):
        raise PermissionDenied
    if request.method != "POST":
        return redirect("run", run.id) if run.ended_at else TemplateResponse(request, "pages/end.html", {"run": run})
    try:
        finish_run(run.id, actor=viewer.user.username)
    except Refused as refusal:
        return _refused(request, viewer, run, refusal)
    messages.success(request, "The run takes no more calls.")
    return redirect("run", run.id)


@require_http_methods(["GET", "HEAD", "POST"])
@page(lambda viewer: viewer.approver or viewer.user.is_superuser)
def roll_back(request: HttpRequest, viewer: Viewer, run_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=run_id)
    if not viewer.is_offered_rollback(run):
        raise PermissionDenied
    if request.method != "POST":
        return TemplateResponse(request, "pages/rollback.html", {"run": run, **_forecast(viewer, run)})
    try:
        interventions.roll_back(run.id, viewer.user, via="web")
    except Refused as refusal:
        return _refused(request, viewer, run, refusal)
    messages.success(request, "The rollback has begun. This page shows how far it gets.")
    return redirect("run", run.id)


@require_POST
@page()
def settle(request: HttpRequest, viewer: Viewer, run_id: str, action_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=run_id)
    action = get_object_or_404(viewer.actions(), pk=action_id, run=run)
    choice, note = request.POST.get("choice", ""), request.POST.get(f"note-{action.id}", "").replace("\r\n", "\n")
    try:
        if choice in _FINDINGS:
            interventions.resolve(action.id, viewer.user, ran=_FINDINGS[choice], note=note.strip(), via="web")
        else:
            interventions.steer_undo(action.id, viewer.user, choice, via="web")
    except Refused as refusal:
        return _refused(request, viewer, run, refusal)
    messages.success(request, "Your choice is recorded.")
    return redirect("run", run.id)


def _refused(request: HttpRequest, viewer: Viewer, run: Run, refusal: Refused) -> HttpResponse:
    run.refresh_from_db()
    return run_page(request, viewer, run, problem=f"Nothing has changed. {refusal}", status=status_of(refusal))


def _forecast(viewer: Viewer, run: Run) -> dict[str, Any]:
    """What a rollback would do with each action, or what stands in its way."""
    actions = interventions.to_roll_back(run).defer(*BULKY)
    tools = actions.order_by().values("tool", "approvers", "quorum", "questions").distinct()
    kinds = [Action(run=run, **each) for each in tools]
    if not kinds:
        return {"obstacle": "This run has nothing to roll back."}
    if not interventions.may_settle(viewer.policy, viewer.user, kinds):
        return {"obstacle": f"It takes {in_words(quorums_of(viewer.policy, kinds), 'and')}."}
    if run.ended_at is None:
        return {"obstacle": "The run is still running. End it first."}
    if actions.filter(state__in=(State.SENDING, State.UNKNOWN)).exists():
        return {"obstacle": "The outcome of one of its actions is not known. Wait for it, or resolve it."}

    done, stays = Action.LEFT_APPLIED, Q(undo_call="") | Q(undo_state__in=(Undo.KEPT, Undo.CONFLICT, Undo.UNKNOWN))
    fates = {"undone": done & ~stays, "kept": done & stays, "cancelled": ~done}
    listed = {name: actions.filter(fate).order_by("-sent_seq", "-seq") for name, fate in fates.items()}
    return {name: {"count": each.count(), "actions": each[:MOST_ACTIONS]} for name, each in listed.items()}
