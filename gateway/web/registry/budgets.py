"""Budgets: use against limit, people's interruptions, and the bundles that wait."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.core.paginator import Paginator
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.models import Action
from gateway.policy.compiled import Policy
from gateway.policy.written.amounts import EXACT, format_amount
from gateway.policy.written.durations import format_duration
from gateway.runtime.state.usage import usage_of
from gateway.web.filtering import unfiltered
from gateway.web.roles import Viewer, page

BUDGETS_A_PAGE = 5
MOST_SHOWN = 50


@dataclass(frozen=True, kw_only=True)
class Gauge:
    subject: str
    used: str
    percent: int
    full: bool
    over: bool
    # Bundles that already count against a person's ceiling.
    waiting: int = 0


@dataclass(frozen=True, kw_only=True)
class Panel:
    limit: str
    window: str
    gauges: list[Gauge]
    complete: bool


@require_safe
@page(lambda viewer: viewer.oversees)
@unfiltered()
def budgets(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    policy, specs, recounts = viewer.policy, viewer.policy.snapshot.budgets, viewer.policy.snapshot.recounts
    names = sorted(specs, key=lambda name: (not specs[name].active, name))
    rows = Paginator(names, BUDGETS_A_PAGE).get_page(request.GET.get("page"))
    bundled = Action.objects.filter(state=Action.State.BUNDLED).order_by()
    waiting = dict(bundled.values_list("person").annotate(count=Count("bundle", distinct=True)))
    bundles = bundled.values("bundle", "person", "tool").annotate(messages=Count("id"), due=Min("due_at"))
    context = {
        "rows": rows,
        "budgets": [(name, specs[name], _budget(policy, name), recounts.get(name)) for name in rows],
        "ceilings": [(tools, _people(*ceiling, waiting)) for ceiling, tools in _ceilings(policy).items()],
        "bundles": bundles.order_by("due", "bundle")[:MOST_SHOWN],
        "more_bundles": max(sum(waiting.values()) - MOST_SHOWN, 0),
    }
    return TemplateResponse(request, "pages/budgets.html", context)


def _budget(policy: Policy, name: str) -> Panel:
    spec = policy.snapshot.budgets[name]
    agents = policy.snapshot.agents if spec.per == "agent" else ()
    return _panel(name, spec.limit, spec.window, agents, {}, policy.snapshot.recounts.get(name, 0))


def _ceilings(policy: Policy) -> dict[tuple[int, float], list[str]]:
    """A person has one count of interruptions, which each contact tool holds against its own limit and window."""
    ceilings: dict[tuple[int, float], list[str]] = {}
    for tool in policy.tools.values():
        if tool.active and (contact := tool.spec.contact):
            ceilings.setdefault((contact.limit, contact.window), []).append(tool.name)
    return ceilings


def _people(limit: int, window: float, waiting: dict[str, int]) -> Panel:
    return _panel("", Decimal(limit), window, list(waiting)[:MOST_SHOWN], waiting)


def _panel(
    budget: str, limit: Decimal, window: float | None, also: Iterable[str], waiting: dict[str, int], recount: int = 0
) -> Panel:
    since = timezone.now() - timedelta(seconds=window) if window else None
    usage = usage_of(budget, since, also=also, recount=recount)
    charged = {subject for subject, _ in usage.by_subject}
    uses = [*usage.by_subject, *((person, Decimal(0)) for person in waiting if person not in charged)]
    uses.sort(key=lambda use: EXACT.add(use[1], waiting.get(use[0], 0)), reverse=True)
    return Panel(
        limit=format_amount(limit),
        window=format_duration(window) if window else "",
        gauges=[_gauge(subject, used, limit, waiting.get(subject, 0)) for subject, used in uses[:MOST_SHOWN]],
        complete=usage.complete and len(uses) <= MOST_SHOWN,
    )


def _gauge(subject: str, used: Decimal, limit: Decimal, waiting: int) -> Gauge:
    taken = EXACT.add(used, waiting)
    return Gauge(
        subject=subject,
        used=format_amount(taken),
        percent=100 if taken >= limit else int(100 * taken / limit),
        full=taken >= limit,
        over=taken > limit,
        waiting=waiting,
    )
