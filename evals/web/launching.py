"""Running the gate from its page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from evals import jobs
from gateway.refusals import Refused
from gateway.web.roles import Viewer, page


@require_POST
@page(lambda viewer: viewer.admin)
def start(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    try:
        jobs.start(viewer.user.username)
    except Refused as refusal:
        messages.warning(request, str(refusal))
    return redirect("evals:history")


@require_safe
@page(lambda viewer: viewer.oversees)
def progress(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if not (job := jobs.latest()).claim:
        return HttpResponseClientRefresh()
    return TemplateResponse(request, "evals/progress.html", {"job": job})
