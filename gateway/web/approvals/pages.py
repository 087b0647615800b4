"""The inbox, the history, and one request with its vote."""

from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef, Prefetch, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import HttpResponseClientRefresh

from gateway.identity.principals import key_in_force
from gateway.models import Action, Approval, Consent
from gateway.refusals import Refused
from gateway.runtime.approvals import votes
from gateway.runtime.state import ballots, holds
from gateway.web.approvals.steps import steps_of
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page, status_of
from gateway.web.runs.timeline import reads_before

PAGE_SIZE = 25


class VoteForm(forms.Form):
    decision = forms.ChoiceField(
        choices=[("approve", "Approve"), ("reject", "Reject")],
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose Approve or Reject."),
    )
    ballot = forms.CharField(error_messages={"required": "The vote did not say what it was about. Vote again."})
    note = forms.CharField(
        required=False,
        max_length=votes.LONGEST_NOTE,
        error_messages={"max_length": "The note has %(show_value)d characters. Shorten it to %(limit_value)d."},
    )


class Filters(forms.Form):
    agent = forms.CharField(required=False)
    tool = forms.CharField(required=False)

    def matching(self, approvals: QuerySet[Approval]) -> QuerySet[Approval]:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if tool := given.pop("tool", None):
            approvals = approvals.filter(Exists(Action.objects.filter(approval=OuterRef("pk"), tool=tool)))
        return approvals.filter(**given)


class HistoryFilters(Filters):
    state = forms.ChoiceField(
        required=False,
        choices=[("", "any"), *((state, state) for state in Approval.State.values if state != Approval.State.WAITING)],
    )
    decided_by = forms.CharField(required=False)


def with_actions(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    """With what a row in a list shows, and without results, which can be large."""
    actions = Action.objects.only("approval", "tool", "state", "arguments", "detail", "seq")
    return approvals.prefetch_related(Prefetch("actions", actions))


def inbox_of(viewer: Viewer) -> QuerySet[Approval]:
    # Oldest first, so that an arrival moves no row.
    return viewer.undecided.order_by("created_at", "id")


@require_safe
@page()
def inbox(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    waiting = viewer.approvals().filter(state=Approval.State.WAITING).order_by("created_at", "id")
    lists = {
        "mine": inbox_of(viewer),
        "waiting": waiting,
        "history": viewer.approvals().exclude(state=Approval.State.WAITING).order_by("-created_at", "id"),
    }
    if (show := request.GET.get("show")) not in lists:
        show = "mine" if viewer.approver else "waiting"
    form = (HistoryFilters if show == "history" else Filters)(request.GET, label_suffix="")
    context = {"show": show, "form": form, "filtered": form.has_changed()}
    if not form.is_valid():
        return TemplateResponse(request, "pages/approvals.html", context, status=400)
    rows = page_of(with_actions(form.matching(lists[show])), PAGE_SIZE, request.GET.get("page"))
    return TemplateResponse(request, "pages/approvals.html", context | {"rows": rows})


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def review(request: HttpRequest, viewer: Viewer, approval_id: str) -> HttpResponse:
    approval = get_object_or_404(viewer.approvals(), pk=approval_id)
    # A page that was opened before the target had been read has no vote on it to lose.
    if "preparing" in request.GET and "HX-Request" in request.headers and not _is_preparing(approval):
        return HttpResponseClientRefresh()
    if request.method != "POST":
        return _review_page(request, viewer, approval)

    # A browser counts a line break as one character, and sends two.
    note = request.POST.get("note", "").replace("\r\n", "\n")
    form = VoteForm(request.POST.dict() | {"note": note})
    if not form.is_valid():
        problem = " ".join(str(error) for errors in form.errors.values() for error in errors)
        return _review_page(request, viewer, approval, note=note, problem=problem, status=400)
    approve = form.cleaned_data["decision"] == "approve"
    try:
        digest = form.cleaned_data["ballot"]
        votes.vote(approval.id, viewer.user, approve=approve, digest=digest, note=form.cleaned_data["note"], via="web")
    except Refused as refusal:
        approval.refresh_from_db()
        return _review_page(request, viewer, approval, note=note, problem=str(refusal), status=status_of(refusal))
    messages.success(request, f"You {'approved' if approve else 'rejected'} this request.")
    return redirect("approval", approval.id)


def _is_preparing(approval: Approval) -> bool:
    return any(action.preparing for action in approval.actions.all())


def _review_page(
    request: HttpRequest, viewer: Viewer, approval: Approval, *, note: str = "", problem: str = "", status: int = 200
) -> HttpResponse:
    # One read of the actions and one policy serve both the page and its ballot, so the two cannot differ.
    prefetch_related_objects([approval], Prefetch("actions", Action.objects.select_related("repeat_of")))
    ballot = ballots.ballot(approval, viewer.policy)
    waiting = approval.state == Approval.State.WAITING and approval.expires_at > timezone.now()
    cast = list(approval.votes.all())
    voted = any(vote.user_id == viewer.user.pk and vote.digest == ballot for vote in cast)
    can_vote = waiting and votes.may_decide(viewer.policy, viewer.user.username, approval)
    own_call = ballots.is_own_call(viewer.policy, viewer.user.username, approval)
    tallies = ballots.tallies(viewer.policy, approval) if waiting else []
    # A live update says which ballot its page shows.
    outdated = waiting and request.GET.get("showing", ballot) != ballot
    steps = steps_of(viewer, approval)
    has_key = not approval.run.key or key_in_force(viewer.policy, approval.run.key, timezone.now())
    context = {
        "approval": approval,
        "steps": steps,
        "lasting": sum(not (step.only_reads or step.reversible) for step in steps),
        "preparing": waiting and not note and _is_preparing(approval),
        "reads": reads_before(viewer, approval.run, steps[-1].action.seq),
        "agent": viewer.policy.snapshot.agents.get(approval.agent),
        "ballot": ballot,
        "waiting": waiting,
        "outdated": outdated,
        "agent_is_waiting": has_key and holds.on_approval(approval.id).exists(),
        "can_vote": can_vote,
        "own_call": own_call,
        "consent": Consent.objects.filter(key=approval.run.key).select_related("key").first(),
        # If the quorum has been lowered since, approving again is what releases the request.
        "can_approve": can_vote and not own_call and (not voted or all(tally.reached for tally in tallies)),
        "tallies": tallies,
        "votes": cast,
        "following": inbox_of(viewer).exclude(pk=approval.pk).first(),
        "note": note,
        "problem": problem,
    }
    return TemplateResponse(request, "pages/approval.html", context, status=status)
