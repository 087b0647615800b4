"""The list of runs, and one run with its timeline."""

from django import forms
from django.db.models import Case, Q, QuerySet, Value, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.models import Action, Approval, Run
from gateway.runtime.approvals.interventions import CHOICES, may_settle
from gateway.web.audit.filters import LARGEST_SEQ
from gateway.web.filtering import FilterForm
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page
from gateway.web.runs.rollback import obstacle_to_rollback, question_fingerprint
from gateway.web.runs.timeline import Stretch, stretch_of

PAGE_SIZE = 25
MOST_ACTIONS = 100
# Results and readings can be large, and no list shows them.
BULKY = ("result", "before", "after", "proposed_arguments")
STUCK = Q(state=Action.State.UNKNOWN) | Q(undo_state__in=Action.UNDO_STOPPED)
_KEPT_LAST = Case(When(STUCK, then=Value(0)), default=Value(1))


class Filters(FilterForm):
    state = forms.ChoiceField(
        required=False, choices=[("", "any"), *((state, state.replace("_", " ")) for state in Run.State.values)]
    )
    kind = forms.ChoiceField(required=False, choices=[("", "any"), ("task", "task"), ("standing", "standing")])
    agent = forms.CharField(required=False)

    def matching(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if kind := given.pop("kind", None):
            given["standing"] = kind == "standing"
        return runs.filter(**given)


class Place(forms.Form):
    before = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_SEQ)


@require_safe
@page()
def runs(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = Filters(request.GET)
    if not form.is_valid():
        return TemplateResponse(request, "pages/runs.html", {"form": form, "filtered": True}, status=400)
    need = Case(
        When(id__in=viewer.actions().filter(STUCK).values("run"), then=Value(2)),
        When(id__in=viewer.approvals().filter(state=Approval.State.WAITING).values("run"), then=Value(1)),
        default=Value(0),
    )
    listed = form.matching(viewer.runs()).defer("seen").annotate(need=need).order_by("-need", "-started_at", "id")
    rows = page_of(listed, PAGE_SIZE, request.GET.get("page"))
    return TemplateResponse(request, "pages/runs.html", {"form": form, "filtered": form.has_changed(), "rows": rows})


@require_safe
@page()
def run(request: HttpRequest, viewer: Viewer, run_id: str) -> HttpResponse:
    found, place = get_object_or_404(viewer.runs(), pk=run_id), Place(request.GET)
    if not place.is_valid():
        return run_page(request, viewer, found, problem="That is no entry's number. These are the newest.", status=400)
    return run_page(request, viewer, found, before=place.cleaned_data["before"])


def run_page(
    request: HttpRequest, viewer: Viewer, run: Run, *, before: int | None = None, problem: str = "", status: int = 200
) -> HttpResponse:
    stretch = stretch_of(viewer, run, before)
    # Few actions of any run are in these states, and one run can have very many, so the run is not in the query.
    unsettled = Action.objects.filter(STUCK | Q(undo_state=Action.Undo.KEPT)).order_by().values_list("id", "run")
    ids = [pk for pk, owner in unsettled if owner == run.id]
    questions = [
        {
            "action": action,
            "mine": may_settle(viewer.policy, viewer.user, [action]),
            "choices": CHOICES.get(action.undo_state, ()),
            "on_screen": question_fingerprint(action),
            "note": request.POST.get(f"note-{action.id}", ""),
        }
        for action in viewer.actions().filter(id__in=ids).defer(*BULKY).order_by(_KEPT_LAST, "-seq")[:MOST_ACTIONS]
    ]
    context = {
        "run": run,
        "stretch": stretch,
        "before": before,
        "questions": questions,
        "actions": _actions(viewer, run, stretch),
        "waiting": viewer.approvals()
        .filter(agent=run.agent, state=Approval.State.WAITING, run=run)
        .order_by("created_at"),
        "can_end": run.ended_at is None and viewer.may_end(run),
        "can_roll_back": run.ended_at is not None and _has_more_to_undo(run) and not obstacle_to_rollback(viewer, run),
        "problem": problem,
    }
    return TemplateResponse(request, "pages/run.html", context, status=status)


def _actions(viewer: Viewer, run: Run, stretch: Stretch) -> QuerySet[Action]:
    """A plan is listed whole. Any other run can have no end of actions, and lists those of its stretch."""
    actions = viewer.actions().defer(*BULKY).listed()
    if run.review == Run.Review.TOGETHER:
        return actions.filter(run=run)[:MOST_ACTIONS]
    return actions.filter(id__in={moment.summary.entry.action for moment in stretch.moments})


def _has_more_to_undo(run: Run) -> bool:
    untouched = run.actions.filter(Q(state__in=Action.OPEN) | Action.LEFT_APPLIED, undo_state=Action.Undo.NONE)
    return untouched.exists()
