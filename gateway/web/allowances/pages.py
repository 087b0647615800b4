"""The list of allowances, and one allowance with its uses."""

from django.contrib import messages
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from gateway.refusals import Refused
from gateway.registry import allowances as stored
from gateway.runtime.approvals.allowances import may_revoke, revoke
from gateway.web.filtering import unfiltered
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page, status_of

PAGE_SIZE = 25


@require_safe
@page()
@unfiltered()
def allowances(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    now = timezone.now()
    ended = Case(When(id__in=stored.live(now).values("id"), then=False), default=True)
    rows = page_of(viewer.allowances().order_by(ended, "-given_at", "id"), PAGE_SIZE, request.GET.get("page"))
    listed = [(row, stored.state_of(row, now)) for row in rows]
    context = {
        "rows": rows,
        "sections": [
            ("In force", [(row, state) for row, state in listed if state == "active"]),
            ("Ended", [(row, state) for row, state in listed if state != "active"]),
        ],
        "possible": any(spec.allowances for spec in viewer.policy.snapshot.tools.values()),
    }
    return TemplateResponse(request, "pages/allowances.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def allowance(request: HttpRequest, viewer: Viewer, allowance_id: str) -> HttpResponse:
    row, problem, status = get_object_or_404(viewer.allowances(), pk=allowance_id), "", 200
    if request.method == "POST":
        try:
            revoke(row.id, viewer.user, via="web")
        except Refused as refusal:
            problem, status = str(refusal), status_of(refusal)
        else:
            messages.success(request, "This allowance has ended, and lets no more calls through.")
            return redirect("allowance", row.id)
    uses = (stored.uses_of(row.id).listed() & viewer.actions()).defer("before", "after", "undo_call")
    context = {
        "allowance": row,
        "state": stored.state_of(row, timezone.now()),
        "may_revoke": may_revoke(viewer.policy, viewer.user, row),
        "rows": page_of(uses.order_by("-seq"), PAGE_SIZE, request.GET.get("page")),
        "problem": problem,
    }
    return TemplateResponse(request, "pages/allowance.html", context, status=status)
