"""The scopes that each agent holds, and when it last made a call that needs each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.audit.index.counts import uses
from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.audit.log import Kind
from gateway.audit.stored import as_found
from gateway.models import AuditEntry
from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import resources_as_tools
from gateway.policy.written.sections import GUARD_SECTIONS
from gateway.registry.past_versions import scopes_at
from gateway.web.activity.figures import grouped, is_call
from gateway.web.activity.uses import times_of
from gateway.web.audit.entries import fields_of
from gateway.web.roles import Viewer, page

PAGE_SIZE = 20
IDLE_DAYS = 30


@dataclass(frozen=True, kw_only=True)
class ScopeUse:
    name: str
    # The latest call that needed it, and that call's tool.
    last: int
    tool: str
    last_at: datetime | None
    # Why dropping it could matter, though no call is known to have needed it.
    doubt: str

    @property
    def idle(self) -> bool:
        return self.last_at is None or timezone.now() - self.last_at > timedelta(days=IDLE_DAYS)


@require_safe
@page(lambda viewer: viewer.oversees)
def scopes(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    behind = catch_up(seconds=PAGE_SECONDS)
    rows = Paginator(sorted(viewer.policy.snapshot.agents), PAGE_SIZE).get_page(request.GET.get("page"))
    agents = [
        (name, len(held), [each for each in held if each.idle])
        for name, held in scope_uses(viewer.policy, list(rows)).items()
    ]
    context = {"behind": behind, "rows": rows, "agents": agents, "days": IDLE_DAYS}
    return TemplateResponse(request, "activity/scopes.html", context)


def scope_uses(policy: Policy, agents: list[str]) -> dict[str, list[ScopeUse]]:
    """For each agent, the longest unused first. A call that was denied uses no scope."""
    counts = uses("agent", "tool", agent__in=agents, kind=Kind.CALL, result__in=("allow", "ask"))
    calls = sorted(filter(is_call, counts), key=lambda each: each.last)
    needs = _needs(policy, {each.tool: each.last for each in calls})
    latest = {(each.agent, scope): (each.last, each.tool) for each in calls for scope in needs.get(each.tool, ())}
    times, by_agent = times_of({seq for seq, _ in latest.values()}), grouped(calls, "agent")
    guards = {
        name: text
        for section in GUARD_SECTIONS
        for name, spec in getattr(policy.snapshot, section).items()
        if "scopes" in (text := spec.model_dump_json())
    }

    def use_of(agent: str, scope: str) -> ScopeUse:
        seq, tool = latest.get((agent, scope), (0, ""))
        doubt = _doubt(policy, scope, {each.tool for each in by_agent[agent]}, guards)
        return ScopeUse(name=scope, last=seq, tool=tool, last_at=times.get(seq), doubt=doubt)

    return {
        agent: sorted((use_of(agent, scope) for scope in policy.snapshot.agents[agent].scopes), key=lambda u: u.last)
        for agent in agents
    }


def _needs(policy: Policy, last_calls: Mapping[str, int]) -> dict[str, Collection[str]]:
    """What each tool needs today or, if it was renamed or deleted, what it needed when it was called."""
    needs: dict[str, Collection[str]] = {
        name: tool.scopes for name, tool in {**resources_as_tools(policy).tools, **policy.tools}.items()
    }
    gone = [seq for tool, seq in last_calls.items() if tool not in needs]
    for entry in as_found(AuditEntry.objects.filter(seq__in=gone).order_by("-seq")):
        if entry.tool not in needs and isinstance(version := fields_of(entry).get("policy"), int):
            needs = scopes_at(version) | needs
    return needs


def _doubt(policy: Policy, scope: str, called: Collection[str], guards: Mapping[str, str]) -> str:
    for tool in policy.tools.values():
        for path, needed in tool.argument_scopes:
            if needed == scope and tool.name in called:
                return f"It opens the argument {path} of {tool.name}. Entries do not say which arguments were sent."
    return next((f"A condition of {name} may test for it." for name, text in guards.items() if scope in text), "")
