"""One request, with its vote."""

from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import Prefetch, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from gateway.identity.principals import key_in_force
from gateway.models import Action, Approval, Consent
from gateway.refusals import Refused
from gateway.runtime.approvals import batches, votes
from gateway.runtime.state import ballots, holds
from gateway.runtime.wording.requests import can_be_decided
from gateway.web.allowances.offered import offered, take_once
from gateway.web.approvals.dropped import reports_dropped
from gateway.web.approvals.following import address_of, following, place_query
from gateway.web.approvals.forms import VoteForm
from gateway.web.approvals.steps import steps_of
from gateway.web.roles import Viewer, page, status_of
from gateway.web.runs.timeline import reads_before


@require_http_methods(["GET", "HEAD", "POST"])
@reports_dropped("Your vote was not recorded")
@page()
def review(request: HttpRequest, viewer: Viewer, approval_id: str) -> HttpResponse:
    approval = get_object_or_404(viewer.approvals(), pk=approval_id)
    # A page that was opened before the target had been read has no vote on it to lose.
    if "preparing" in request.GET and "HX-Request" in request.headers and not _is_preparing(approval):
        return HttpResponseClientRefresh()
    if request.method != "POST":
        return _review_page(request, viewer, approval)
    if "offer" in request.POST:
        return _take_offer(request, viewer, approval)

    form = VoteForm(request.POST)
    if not form.is_valid():
        return _review_page(request, viewer, approval, note=form.typed_note, problem=form.problem, status=400)
    digest, note = form.cleaned_data["ballot"], form.cleaned_data["note"]
    try:
        votes.vote_once(approval.id, viewer.user, approve=form.approves, digest=digest, note=note, via="web")
    except Refused as refusal:
        approval.refresh_from_db()
        status = status_of(refusal)
        return _review_page(request, viewer, approval, note=form.typed_note, problem=str(refusal), status=status)
    messages.success(request, f"You {'approved' if form.approves else 'rejected'} this request.")
    return redirect(address_of(request, approval))


def _take_offer(request: HttpRequest, viewer: Viewer, approval: Approval) -> HttpResponse:
    note = request.POST.get("note", "")
    try:
        take_once(approval, viewer.user, digest=request.POST["offer"], note=note)
    except Refused as refusal:
        approval.refresh_from_db()
        return _review_page(request, viewer, approval, note=note, problem=str(refusal), status=status_of(refusal))
    messages.success(request, "Your allowance has released this request.")
    return redirect(address_of(request, approval))


def _is_preparing(approval: Approval) -> bool:
    return any(action.preparing for action in approval.actions.all())


def _review_page(
    request: HttpRequest, viewer: Viewer, approval: Approval, *, note: str = "", problem: str = "", status: int = 200
) -> HttpResponse:
    # One read of the actions and one policy serve both the page and its ballot, so the two cannot differ.
    prefetch_related_objects([approval], Prefetch("actions", Action.objects.select_related("repeat_of")))
    ballot = ballots.ballot(approval, viewer.policy)
    waiting = can_be_decided(approval)
    cast = list(approval.votes.all())
    voted = any(vote.user_id == viewer.user.pk and vote.digest == ballot for vote in cast)
    can_vote = waiting and votes.may_decide(viewer.policy, viewer.user.username, approval)
    own_call = ballots.is_own_call(viewer.policy, viewer.user.username, approval)
    tallies = ballots.tallies(viewer.policy, approval) if waiting else []
    # A live update says which ballot its page shows.
    outdated = waiting and request.GET.get("showing", ballot) != ballot
    steps = steps_of(viewer, approval)
    has_key = not approval.run.key or key_in_force(viewer.policy, approval.run.key, timezone.now())
    denied = any(step.denial for step in steps)
    earlier = batches.waiting_before(approval) if can_vote else []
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
        "consent": Consent.objects.filter(key=approval.run.key).exclude(client_id="").select_related("key").first(),
        # If the quorum has been lowered since, approving again is what releases the request.
        "can_approve": can_vote and not own_call and (not voted or all(tally.reached for tally in tallies)),
        "tallies": tallies,
        "votes": cast,
        # A live update leaves them as they are, so it need not work them out.
        "offers": offered(viewer, approval) if can_vote and not denied and "HX-Request" not in request.headers else [],
        "earlier": len(earlier),
        "earliest": viewer.approvals().filter(id__in=earlier[:1]).first(),
        "here": address_of(request, approval),
        "place": urlencode(place_query(request.GET)),
        "following": following(viewer, approval, request.GET),
        "last_vote": next((vote for vote in reversed(cast) if vote.user_id == viewer.user.pk), None),
        "note": note,
        "problem": problem,
    }
    return TemplateResponse(request, "pages/approval.html", context, status=status)
