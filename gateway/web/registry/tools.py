"""Tools: the matrix of who reaches them, and changed definitions to accept."""

from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe

from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.models import Tool
from gateway.policy.compiled import Policy
from gateway.policy.problems import PolicyError
from gateway.policy.schema.definitions import pin_of
from gateway.policy.values import JsonObject
from gateway.refusals import Refused
from gateway.registry.catalog import accept_change, change_advice
from gateway.web.activity.requests import asking
from gateway.web.activity.uses import uses_by
from gateway.web.approvals.diffs import MOST_LINES, Line, diff
from gateway.web.filtering import FilterForm
from gateway.web.registry.reach import reach_of
from gateway.web.roles import Viewer, page, status_of

TOOLS_A_PAGE = 50
AGENTS_A_PAGE = 8
MOST_CHANGES = 3


@dataclass(frozen=True, kw_only=True)
class Change:
    name: str
    served: JsonObject
    pin: str
    lines: list[Line]

    @property
    def advice(self) -> str:
        return change_advice(self.name, self.served)

    @property
    def cut_short(self) -> bool:
        return len(self.lines) > MOST_LINES


class Filters(FilterForm):
    besides = ("page", "columns")

    tool = forms.CharField(required=False, max_length=128, label="Tool, server or tag")
    agent = forms.CharField(required=False, max_length=64)


@require_safe
@page(lambda viewer: viewer.oversees)
def matrix(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    policy, form = viewer.policy, Filters(request.GET)
    if not form.is_valid():
        return TemplateResponse(request, "pages/tools.html", {"form": form, "filtered": True}, status=400)
    of_tool, of_agent = (form.cleaned_data[name].casefold() for name in ("tool", "agent"))
    tools = [
        tool
        for tool in policy.tools.values()
        if any(of_tool in word.casefold() for word in (tool.name, tool.spec.server, *tool.spec.tags))
    ]
    agents = [name for name in sorted(policy.snapshot.agents) if of_agent in name.casefold()]
    rows = Paginator(tools, TOOLS_A_PAGE).get_page(request.GET.get("page"))
    columns = Paginator(agents, AGENTS_A_PAGE).get_page(request.GET.get("columns"))
    changed = [name for name, pin in policy.snapshot.pins.items() if pin.status == "changed"]
    context = {
        "form": form,
        "filtered": bool(of_tool or of_agent),
        "rows": rows,
        "columns": columns,
        "matrix": [(tool, [reach_of(policy, agent, tool) for agent in columns]) for tool in rows],
        "changes": _changes(policy, changed[:MOST_CHANGES]),
        "more_changed": changed[MOST_CHANGES:],
    }
    return TemplateResponse(request, "pages/tools.html", context)


@require_safe
@page(lambda viewer: viewer.oversees)
def tool(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponse:
    return _tool_page(request, viewer.policy, name)


@require_POST
@page(lambda viewer: viewer.admin and viewer.user.has_perm("gateway.change_tool"))
def accept(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponse:
    row = get_object_or_404(Tool, name=name)
    try:
        accept_change(row, request.POST.get("pin", ""), actor=f"web:{viewer.user.username}")
    except (Refused, PolicyError) as error:
        messages.error(request, f"Nothing was accepted. {error}")
        return _tool_page(request, viewer.policy, name, status_of(error) if isinstance(error, Refused) else 409)
    messages.success(request, f"The new definition of {name} is pinned.")
    return redirect("tools")


def _tool_page(request: HttpRequest, policy: Policy, name: str, status: int = 200) -> HttpResponse:
    if (tool := policy.tools.get(name)) is None:
        raise Http404
    reaches = [reach_of(policy, agent, tool) for agent in sorted(policy.snapshot.agents)]
    context = {
        "tool": tool,
        "scopes": sorted(tool.scopes),
        "reaches": sorted(reaches, key=lambda each: not each.reached),
        "changes": _changes(policy, [name]),
        "behind": catch_up(seconds=PAGE_SECONDS),
        "uses": uses_by("agent", tool=name),
        "asking": asking(tool=name),
    }
    return TemplateResponse(request, "pages/tool.html", context, status=status)


def _changes(policy: Policy, names: list[str]) -> list[Change]:
    """Against the pin in force: a row's own may have been edited from outside to hide a difference."""
    pinned = {name: pin.definition for name, pin in policy.snapshot.pins.items()}
    return [
        Change(name=name, served=served, pin=pin_of(served), lines=diff(pinned.get(name, {}), served))
        for name, served in Tool.objects.filter(name__in=names).values_list("name", "served")
        if served is not None
    ]
