"""The inbox, with its vote on several requests at once, and the history."""

from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods

from gateway.models import Action, Approval
from gateway.refusals import Refused
from gateway.runtime.approvals import batches
from gateway.runtime.wording.actions import COLUMNS
from gateway.web.approvals import inbox_rows
from gateway.web.approvals.forms import SelectionForm
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page, status_of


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
    actions = Action.objects.only(*COLUMNS, "arguments", "seq")
    return approvals.prefetch_related(Prefetch("actions", actions))


def inbox_of(viewer: Viewer) -> QuerySet[Approval]:
    # Oldest first, so that an arrival moves no row.
    return viewer.undecided.order_by("created_at", "id")


@require_http_methods(["GET", "HEAD", "POST"])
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
    if (show := request.GET.get("show")) not in ("mine", "waiting", "history"):
        show = "mine" if viewer.approver else "waiting"
    form = (HistoryFilters if show == "history" else Filters)(request.GET, label_suffix="")
    voted = [each for each in voted[: batches.MOST_AT_ONCE] if each.isprintable()]
    theirs = viewer.approvals().filter(votes__user_id=viewer.user.pk).distinct()
    found = with_actions(theirs).in_bulk(voted)
    context = more | {
        "show": show,
        "form": form,
        "filtered": form.has_changed(),
        "voted": [found[each] for each in voted if each in found],
        "address": _address(request, voted),
    }
    if not form.is_valid():
        return TemplateResponse(request, "pages/approvals.html", context, status=400)
    number = request.GET.get("page")
    if show == "history":
        closed = viewer.approvals().exclude(state=Approval.State.WAITING).order_by("-created_at", "id")
        context["rows"] = page_of(with_actions(form.matching(closed)), inbox_rows.PAGE_SIZE, number)
    else:
        waiting = viewer.undecided if show == "mine" else viewer.approvals().filter(state=Approval.State.WAITING)
        context["rows"] = rows = inbox_rows.page_by_run(form.matching(waiting), number)
        context["groups"] = inbox_rows.groups_of(viewer, dict(rows.object_list))
    return TemplateResponse(request, "pages/approvals.html", context, status=status)
