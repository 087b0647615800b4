"""What a person does to a run: end it, roll it back, resolve an action and steer an undo."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods, require_POST

from gateway.models import Action, Run
from gateway.refusals import Refused
from gateway.runtime.approvals import interventions
from gateway.runtime.runs.task_runs import finish_run
from gateway.web.forms.on_screen import ON_SCREEN, OutOfDate, as_on_screen, do_as_on_screen, fingerprint
from gateway.web.roles import Viewer, page, status_of
from gateway.web.runs.pages import BULKY, MOST_ACTIONS, run_page
from gateway.web.runs.rollback import fates_of, obstacle_to_rollback, question_fingerprint

_FINDINGS = {"ran": True, "did-not-run": False}
_NEW_LABELS = "The run has not been ended: that page was out of date, as its labels have changed. Read this one first."
_NEW_FATES = "Nothing was rolled back: that page was out of date. This is what a rollback would do now."
_NEW_QUESTION = "That page was out of date, as the action has moved on since. This is how it stands."


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def end(request: HttpRequest, viewer: Viewer, run_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=run_id)
    if not viewer.may_end(run):
        raise PermissionDenied
    if request.method != "POST":
        return _end_page(request, run)
    try:
        finish = partial(finish_run, run.id, actor=viewer.user.username)
        do_as_on_screen(request, lambda: _labels_fingerprint(Run.objects.get(pk=run.id)), _NEW_LABELS, finish)
    except OutOfDate as refusal:
        return _end_page(request, Run.objects.get(pk=run.id), str(refusal))
    except Refused as refusal:
        return _refused(request, viewer, run, refusal)
    messages.success(request, "The run takes no more calls.")
    return redirect("run", run.id)


@require_http_methods(["GET", "HEAD", "POST"])
@page(lambda viewer: viewer.approver or viewer.user.is_superuser)
def roll_back(request: HttpRequest, viewer: Viewer, run_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=run_id)
    if not viewer.may_open_rollback(run):
        raise PermissionDenied
    if request.method != "POST":
        return _rollback_page(request, viewer, run)
    try:
        with as_on_screen(request, lambda: fingerprint(fates_of(run)), _NEW_FATES):
            interventions.roll_back(run.id, viewer.user, via="web")
    except OutOfDate as refusal:
        return _rollback_page(request, viewer, run, str(refusal))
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

    def choose() -> None:
        if choice in _FINDINGS:
            interventions.resolve(action.id, viewer.user, ran=_FINDINGS[choice], note=note.strip(), via="web")
        else:
            interventions.steer_undo(action.id, viewer.user, choice, via="web")

    try:
        do_as_on_screen(request, lambda: question_fingerprint(Action.objects.get(pk=action.id)), _NEW_QUESTION, choose)
    except Refused as refusal:
        return _refused(request, viewer, run, refusal)
    messages.success(request, "Your choice is recorded.")
    return redirect("run", run.id)


def _refused(request: HttpRequest, viewer: Viewer, run: Run, refusal: Refused) -> HttpResponse:
    run.refresh_from_db()
    return run_page(request, viewer, run, problem=f"Nothing has changed. {refusal}", status=status_of(refusal))


def _end_page(request: HttpRequest, run: Run, problem: str = "") -> HttpResponse:
    if run.ended_at:
        return redirect("run", run.id)
    context = {"run": run, ON_SCREEN: _labels_fingerprint(run), "problem": problem}
    return TemplateResponse(request, "pages/end.html", context, status=409 if problem else 200)


def _labels_fingerprint(run: Run) -> str:
    """Only a standing run's page warns of its labels."""
    return fingerprint(sorted(run.labels) if run.standing else None)


def _rollback_page(request: HttpRequest, viewer: Viewer, run: Run, problem: str = "") -> HttpResponse:
    context: dict[str, Any] = {"run": run, "problem": problem, "obstacle": obstacle_to_rollback(viewer, run)}
    if not context["obstacle"]:
        fates = fates_of(run)
        context[ON_SCREEN] = fingerprint(fates)
        for name, ids in fates.items():
            first = Action.objects.filter(id__in=ids[:MOST_ACTIONS]).order_by("-sent_seq", "-seq")
            context[name] = {"count": len(ids), "actions": first.defer(*BULKY).listed()}
    return TemplateResponse(request, "pages/rollback.html", context, status=409 if problem else 200)
