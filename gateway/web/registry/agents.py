"""Agents: what each one holds and reaches, and the switch that pauses them all."""

from contextlib import nullcontext

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe

from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.policy.controls.tool_list import reachable
from gateway.policy.problems import PolicyError
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import last_pause, set_paused
from gateway.web.activity.scopes import scope_uses
from gateway.web.activity.uses import uses_by
from gateway.web.filtering import unfiltered
from gateway.web.forms.on_screen import OutOfDate, as_on_screen
from gateway.web.forms.once import repeatable
from gateway.web.registry.reach import reach_of
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
BUSIEST_TOOLS = 10
_PAUSED_AGAIN = "Someone paused all agents again after you opened that page. Find out why before you resume them."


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
        "behind": catch_up(seconds=PAGE_SECONDS),
        "scopes": scope_uses(policy, [name])[name],
        "uses": uses_by("tool", BUSIEST_TOOLS, agent=name),
    }
    return TemplateResponse(request, "pages/agent.html", context)


# Pause must never be passed over as a repeat.
@repeatable
@require_POST
@page(lambda viewer: viewer.admin and viewer.user.has_perm("gateway.change_agent"))
def pause(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The form names the state that it wants, so that two people who both press Pause do not undo each other."""
    if (wanted := request.POST.get("agents")) not in ("pause", "resume"):
        return HttpResponseBadRequest("Nothing was changed: agents must be pause or resume.", content_type="text/plain")
    try:
        with as_on_screen(request, _this_pause, _PAUSED_AGAIN) if wanted == "resume" else nullcontext():
            set_paused(wanted == "pause", actor=f"web:{viewer.user.username}")
    except (PolicyError, OutOfDate) as error:
        messages.error(request, f"Nothing was changed. {error}")
    else:
        if wanted == "resume":
            messages.success(request, "Agents can make calls again.")
    return redirect("overview")


def _this_pause() -> str:
    return str(last_pause(current_policy().version))
