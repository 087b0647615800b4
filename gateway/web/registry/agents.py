"""Agents: what each one holds and reaches, and the switch that pauses them all."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe

from gateway.policy.controls.tool_list import reachable
from gateway.policy.problems import PolicyError
from gateway.registry.pausing import set_paused
from gateway.web.filtering import unfiltered
from gateway.web.registry.reach import reach_of
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50


@require_safe
@page(lambda viewer: viewer.oversees)
@unfiltered()
def agents(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    policy = viewer.policy
    rows = Paginator(sorted(policy.snapshot.agents), PAGE_SIZE).get_page(request.GET.get("page"))
    listed = [
        (name, policy.snapshot.agents[name], name in policy.agents, len(reachable(policy, name))) for name in rows
    ]
    return TemplateResponse(request, "pages/agents.html", {"rows": rows, "listed": listed})


@require_safe
@page(lambda viewer: viewer.oversees)
def agent(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponse:
    policy = viewer.policy
    if name not in policy.snapshot.agents:
        raise Http404
    reaches = [reach_of(policy, name, tool) for tool in policy.tools.values()]
    context = {
        "name": name,
        "spec": policy.snapshot.agents[name],
        "active": name in policy.agents,
        "reached": [each for each in reaches if each.reached],
        "gaps": [each for each in reaches if not each.reached],
    }
    return TemplateResponse(request, "pages/agent.html", context)


@require_POST
@page(lambda viewer: viewer.admin and viewer.user.has_perm("gateway.change_agent"))
def pause(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The form names the state that it wants, so that two people who both press Pause do not undo each other."""
    if (wanted := request.POST.get("agents")) not in ("pause", "resume"):
        return HttpResponseBadRequest("Nothing was changed: agents must be pause or resume.", content_type="text/plain")
    try:
        set_paused(wanted == "pause", actor=f"web:{viewer.user.username}")
    except PolicyError as error:
        messages.error(request, f"Nothing was changed. {error}")
    else:
        if wanted == "resume":
            messages.success(request, "Agents can make calls again.")
    return redirect("overview")
