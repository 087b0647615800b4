"""All that is in one person's name. It is found by their account, since a name can pass to someone else."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.audit.log import Kind
from gateway.audit.stored import as_found
from gateway.identity.keys import last_uses
from gateway.identity.own_keys import keys_of
from gateway.identity.principals import key_state
from gateway.models import Approval, AuditEntry
from gateway.registry import allowances
from gateway.registry.servers.personal import connections_of
from gateway.web.approvals.lists import inbox_of, with_actions
from gateway.web.audit.entries import Summary, summary_of
from gateway.web.home.apps import apps_of
from gateway.web.home.forms import KeyForm
from gateway.web.paging import page_of
from gateway.web.roles import Viewer, page

MOST_LISTED = 10
# Calls are looked for among the latest entries of the latest runs, however long the log is.
MOST_RUNS, MOST_SEARCHED = 10, 100


@require_safe
@page()
def home(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    return home_page(request, viewer, KeyForm(viewer))


def home_page(request: HttpRequest, viewer: Viewer, form: KeyForm, *, status: int = 200, **more: Any) -> HttpResponse:
    now, policy = timezone.now(), viewer.policy
    to_confirm = inbox_of(viewer).filter(run__in=viewer.own_runs())
    others = Approval.objects.filter(run__in=viewer.own_runs()).exclude(id__in=to_confirm).order_by("-created_at", "id")
    given = allowances.live(now) & viewer.own_allowances()
    keys = keys_of(policy, viewer.user)
    used = last_uses([key.id for key in keys])
    connections = connections_of(policy, viewer.user)
    context = {
        "to_confirm": with_actions(to_confirm)[:MOST_LISTED],
        "more_to_confirm": max(to_confirm.count() - MOST_LISTED, 0),
        "rows": page_of(with_actions(others), MOST_LISTED, request.GET.get("page")),
        "given": (listed := given[:MOST_LISTED]),
        "allowances": [(row, allowances.state_of(row, now)) for row in listed],
        "more_allowances": max(given.count() - MOST_LISTED, 0),
        "keys": [(key, policy.snapshot.keys[key.id], key_state(policy, key.id, now), used.get(key.id)) for key in keys],
        "form": form,
        "connections": connections,
        "to_connect": [each.server for each in connections if each.in_reach and each.state != "connected"],
        "calls": _recent_calls(viewer),
    }
    return TemplateResponse(request, "home/home.html", context | apps_of(request, viewer) | more, status=status)


def _recent_calls(viewer: Viewer) -> list[Summary]:
    runs = viewer.own_runs().exclude(last_call_at=None).order_by("-last_call_at").values_list("id", flat=True)
    calls = [
        seq
        for run in runs[:MOST_RUNS]
        for seq, kind in AuditEntry.objects.filter(run=run).values_list("seq", "kind")[:MOST_SEARCHED]
        if kind == Kind.CALL
    ]
    latest = AuditEntry.objects.filter(seq__in=sorted(calls)[-MOST_LISTED:])[:MOST_LISTED]
    return [summary_of(entry) for entry in as_found(latest)]
