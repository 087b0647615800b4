"""The audit page's Verify button, and its checkpoints."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods, require_safe

from gateway.audit import alarms
from gateway.audit.checkpoints import signing as checkpoints
from gateway.models import Alarm, AuditEntry, Checkpoint, Duty, Inspection
from gateway.runtime.jobs import verification as inspections
from gateway.web.roles import Viewer, page


def findings() -> dict[str, Any]:
    """What checks on the log have found and no later check has cleared, whoever ran them."""
    alarm = alarms.standing(Alarm.Check.VERIFY)
    suspect = alarm.suspect if alarm else None
    # A missing entry has no page, so the link leads to the one before the gap.
    near = AuditEntry.objects.filter(seq__lte=suspect).values_list("seq", flat=True).first() if suspect else None
    return {"unverified": alarm, "near": near, "unsigned": alarms.standing(Alarm.Check.CHECKPOINT)}


def verification() -> dict[str, Any]:
    # In this order: a check stores its alarm before it is marked as finished.
    inspection = Inspection.objects.first()
    return {"inspection": inspection, "verifying": inspections.is_running(inspection)} | findings()


def signing() -> dict[str, Any]:
    return {
        "checkpoint": checkpoints.latest(),
        "has_folder": bool(settings.GOVSITE_CHECKPOINT_FOLDER),
        "has_webhook": bool(settings.GOVSITE_CHECKPOINT_URL),
        "failed_duties": Duty.objects.exclude(fault="").order_by("name"),
    }


@require_http_methods(["GET", "HEAD", "POST"])
@page(lambda viewer: viewer.auditor)
def verify(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if request.method == "POST":
        inspections.begin(viewer.user.username)
    if not request.headers.get("HX-Request"):
        return redirect("audit")
    return TemplateResponse(request, "parts/verification.html", verification())


@require_safe
@page(lambda viewer: viewer.auditor)
def checkpoint(request: HttpRequest, viewer: Viewer, size: int) -> HttpResponse:
    newest = Checkpoint.objects.filter(size=size).values_list("id", flat=True).first()
    return HttpResponse(
        get_object_or_404(Checkpoint, id=newest).note,
        content_type="text/plain; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{size}.checkpoint"'},
    )
