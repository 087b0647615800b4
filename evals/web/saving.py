"""A recorded run, downloaded as a case."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from evals.saving import case_from_run
from gateway.policy.problems import PolicyError
from gateway.refusals import Refused
from gateway.web.roles import Viewer, page
from gateway.web.runs.pages import run_page


# A POST, as it plays the run in a new process. For auditors, as the case holds every group's arguments and results.
@require_POST
@page(lambda viewer: viewer.auditor)
def save(request: HttpRequest, viewer: Viewer, saved_id: str) -> HttpResponse:
    run = get_object_or_404(viewer.runs(), pk=saved_id)
    try:
        suite = case_from_run(run.id)
    except (Refused, PolicyError) as refusal:
        return run_page(request, viewer, run, problem=str(refusal), status=409)
    disposition = content_disposition_header(as_attachment=True, filename=f"{run.id}.yaml")
    return HttpResponse(suite, "application/yaml", headers={"Content-Disposition": disposition})
