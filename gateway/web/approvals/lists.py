"""The inbox, with its vote on several requests at once, and the history."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods

from gateway.models import Action, Approval, Run, Vote
from gateway.refusals import Refused
from gateway.runtime.approvals import batches
from gateway.runtime.wording.actions import COLUMNS
from gateway.web.approvals import inbox_rows
from gateway.web.approvals.dropped import reports_dropped
from gateway.web.approvals.forms import SelectionForm
from gateway.web.filtering import FilterForm
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page, status_of

_TABS = ("mine", "waiting", "history")
_FOR_TALLIES = ("questions", "irreversible", "preparing", "approvers", "quorum")


class Filters(FilterForm):
    besides = ("page", "show", "voted")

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
    actions = Action.objects.only(*COLUMNS, *_FOR_TALLIES, "seq").listed()
    return approvals.prefetch_related(Prefetch("actions", actions), Prefetch("run", Run.objects.defer("seen")))


def inbox_of(viewer: Viewer) -> QuerySet[Approval]:
    # Oldest first, so that an arrival moves no row.
    return viewer.undecided.order_by("created_at", "id")


def waiting_list(viewer: Viewer, show: str | None) -> QuerySet[Approval]:
    mine = _tab(viewer, show) == "mine"
    return viewer.undecided if mine else viewer.approvals().filter(state=Approval.State.WAITING)


def list_query(query: QueryDict) -> dict[str, str]:
    """The parameters that say which list of waiting requests is meant."""
    given = {name: query.get(name, "") for name in Filters.base_fields}
    given["show"] = "waiting" if query.get("show") == "waiting" else ""
    return {name: value for name, value in given.items() if value}


def _tab(viewer: Viewer, show: str | None) -> str:
    return show if show in _TABS else "mine" if viewer.approver else "waiting"


@require_http_methods(["GET", "HEAD", "POST"])
@reports_dropped("Your vote was not recorded")
@page()
def inbox(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if request.method != "POST":
        return _inbox_page(request, viewer, request.GET.getlist("voted"))
    form = SelectionForm(request.POST)
    kept = {"note": form.typed_note, "selected": request.POST.getlist("selected")}
    if not form.is_valid():
        return _inbox_page(request, viewer, [], status=400, problem=form.problem, **kept)
    shown, note = form.cleaned_data["selected"], form.cleaned_data["note"]
    try:
        voted = batches.vote_on_each(shown, viewer.user, approve=form.approves, note=note, via="web")
    except Refused as refusal:
        return _inbox_page(request, viewer, [], status=status_of(refusal), problem=str(refusal), **kept)
    if not voted.refused:
        return redirect(_address(request, voted.recorded))
    readable = with_actions(viewer.approvals()).in_bulk(voted.refused)
    refused = [(readable.get(each), why) for each, why in voted.refused.items()]
    return _inbox_page(request, viewer, voted.recorded, status=409, refused=refused, **kept)


def _address(request: HttpRequest, voted: list[str]) -> str:
    query = request.GET.copy()
    query.setlist("voted", voted)
    return f"{request.path}?{query.urlencode()}"


def _inbox_page(request: HttpRequest, viewer: Viewer, voted: list[str], status: int = 200, **more: Any) -> HttpResponse:
    show = _tab(viewer, request.GET.get("show"))
    form = (HistoryFilters if show == "history" else Filters)(request.GET)
    voted = [each for each in voted[: batches.MOST_AT_ONCE] if each.isprintable()]
    theirs = viewer.approvals().filter(votes__user_id=viewer.user.pk).distinct()
    found = with_actions(theirs).in_bulk(voted)
    context = more | {
        "show": show,
        "form": form,
        "filtered": form.has_changed(),
        "voted": [found[each] for each in voted if each in found],
        "last_vote": Vote.objects.filter(approval__in=list(found), user_id=viewer.user.pk).order_by("seq").last(),
        "address": _address(request, voted),
        "list_query": urlencode(list_query(request.GET)),
    }
    if not form.is_valid():
        return TemplateResponse(request, "pages/approvals.html", context, status=400)
    number = request.GET.get("page")
    if show == "history":
        closed = viewer.approvals().exclude(state=Approval.State.WAITING).order_by("-created_at", "id")
        context["rows"] = page_of(with_actions(form.matching(closed)), inbox_rows.PAGE_SIZE, number)
    else:
        context["rows"] = rows = inbox_rows.page_by_run(form.matching(waiting_list(viewer, show)), number)
        context["listed"] = places = dict(rows.object_list)
        context["groups"] = inbox_rows.groups_of(viewer, places)
    return TemplateResponse(request, "pages/approvals.html", context, status=status)
