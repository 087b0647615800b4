"""The front page: what needs a person now, and the state of the installation."""

from typing import Any

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.audit.checkpoints import signing
from gateway.audit.log import read_head
from gateway.audit.stored import as_found, head_fault
from gateway.models import Approval, AuditEntry, Server
from gateway.notifications import outbox
from gateway.notifications.channels.configured import channels
from gateway.policy.check.short_groups import short_groups
from gateway.runtime.wording.actions import COLUMNS
from gateway.setup.first_steps import next_step
from gateway.web.approvals.lists import inbox_of, with_actions
from gateway.web.audit.entries import with_arguments
from gateway.web.audit.evidence import findings
from gateway.web.overview.activity import activity
from gateway.web.roles import Viewer, page
from gateway.web.runs.pages import STUCK

MOST_LISTED = 5


@require_safe
@page()
def overview(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if viewer.only_uses_agents:
        return redirect("home")
    in_doubt = viewer.actions().filter(STUCK).only(*COLUMNS, "agent", "seq").order_by()
    context: dict[str, Any] = {
        "mine": with_actions(inbox_of(viewer))[:MOST_LISTED],
        "waiting": viewer.approvals().filter(state=Approval.State.WAITING).count(),
        "in_doubt": in_doubt[:MOST_LISTED],
        "more_in_doubt": max(in_doubt.count() - MOST_LISTED, 0),
    }
    if viewer.oversees:
        head, tools = read_head(), viewer.policy.tools.values()
        context |= {
            "next_step": next_step(viewer.policy),
            "short_groups": short_groups(viewer.policy),
            "endpoint": request.build_absolute_uri(f"{settings.GOVSITE_PUBLIC_URL}/mcp"),
            "servers": Server.objects.annotate(tool_count=Count("tools")).order_by("name"),
            "withheld": [tool for tool in tools if tool.active and tool.pin_fault],
            "switched_off": sum(not tool.active for tool in tools),
            "activity": activity(timezone.now(), head.seq),
            "head": head,
            "checkpoint": signing.latest(),
            "head_fault": head_fault(head),
            **findings(),
        }
    if viewer.admin and (among := channels()):
        context["failing_channels"] = outbox.failing([channel.name for channel in among])
    if viewer.auditor:
        context["latest"] = with_arguments(as_found(AuditEntry.objects.all()[:MOST_LISTED]))
    return TemplateResponse(request, "pages/overview.html", context)
