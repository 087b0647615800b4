"""Each tool's and each guard's calls since the log began, and its last use."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from gateway.audit.index.counts import ALSO_ASKED, Counted, uses
from gateway.audit.index.following import PAGE_SECONDS, catch_up
from gateway.audit.log import Kind
from gateway.models import AuditEntry
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import resources_as_tools
from gateway.policy.written.sections import GUARD_SECTIONS
from gateway.policy.written.specs import RuleSpec
from gateway.web.activity.figures import Figure, Sort, busiest_first, by_verdict, figures, grouped, in_detail, is_call
from gateway.web.filtering import FilterForm
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
GONE = "not in the policy"


@dataclass(frozen=True, kw_only=True)
class Use:
    name: str
    note: str = ""
    figures: list[Figure]
    # The entry of its last use, if it has had one.
    last: int = 0
    last_at: datetime | None = None


class Filters(FilterForm):
    name = forms.CharField(required=False, max_length=128, label="Name holds")
    agent = forms.CharField(required=False, max_length=64, label="Only calls of the agent")
    order = forms.ChoiceField(required=False, choices=[("", "most calls first"), ("idle", "longest unused first")])


@require_safe
@page(lambda viewer: viewer.oversees)
def tools(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    policy = viewer.policy
    notes = {name: _about_tool(policy, name) for name in policy.tools}
    return _list(request, "tool", notes, lambda name: _about_tool(policy, name))


@require_safe
@page(lambda viewer: viewer.oversees)
def rules(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    notes = {
        name: (f"rule · {spec.then}" if isinstance(spec, RuleSpec) else section.removesuffix("s"))
        + ("" if spec.active else " · switched off")
        for section in GUARD_SECTIONS
        for name, spec in getattr(viewer.policy.snapshot, section).items()
    }
    return _list(request, "rule", notes, lambda name: GONE)


def uses_by(by: str, most: int | None = None, **filters: str) -> list[Use]:
    """One agent's tools, or one tool's agents, the busiest first."""
    found = sorted(_counts(by, **filters).items(), key=busiest_first)[:most]
    return _dated([_use(by, name, counts, filters) for name, counts in found])


def times_of(numbers: Collection[int]) -> dict[int, datetime]:
    return dict(AuditEntry.objects.filter(seq__in=numbers).order_by().values_list("seq", "at"))


def _list(request: HttpRequest, by: str, notes: Mapping[str, str], otherwise: Callable[[str], str]) -> HttpResponse:
    form, template = Filters(request.GET), f"activity/{by}s.html"
    if not form.is_valid():
        return TemplateResponse(request, template, {"form": form, "filtered": True}, status=400)
    behind, part = catch_up(seconds=PAGE_SECONDS), form.cleaned_data["name"].casefold()
    filters = {"agent": agent} if (agent := form.cleaned_data["agent"]) else {}
    everything: dict[str, list[Counted]] = {name: [] for name in notes} | _counts(by, **filters)
    found = [(name, counts) for name, counts in everything.items() if part in name.casefold()]
    if form.cleaned_data["order"]:
        # What has left the policy needs no tidying, so it comes last.
        found.sort(key=lambda item: (item[0] not in notes, _last_use(by, item[1]), item[0]))
    else:
        found.sort(key=busiest_first)
    rows = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    listed = [replace(_use(by, name, its, filters), note=notes.get(name) or otherwise(name)) for name, its in rows]
    context = {"form": form, "filtered": form.has_changed(), "behind": behind, "rows": rows, "uses": _dated(listed)}
    unused = sum(not _last_use(by, everything[name]) for name in notes)
    return TemplateResponse(request, template, context | filters | {"in_policy": len(notes), "unused": unused})


def _counts(by: str, **filters: str) -> dict[str, list[Counted]]:
    """Checking on a request is no use of anything that the policy holds."""
    found = uses(by, **{f"{by}__gt": ""}, **filters)
    return grouped((each for each in found if each.tool != CHECK_APPROVAL["name"]), by)


def _use(by: str, name: str, counts: list[Counted], filters: Mapping[str, str]) -> Use:
    found = figures(counts, _of_rule if by == "rule" else _of_tool, **{by: name, **filters})
    if by == "rule" and (also := sum(each.entries for each in counts if each.kind == ALSO_ASKED)):
        found.append(Figure(entries=also, words="asked beside another reason", query=""))
    return Use(name=name, figures=found, last=_last_use(by, counts))


def _of_tool(counted: Counted) -> Sort | None:
    return in_detail(counted) if counted.kind == Kind.UNDO else by_verdict(counted)


def _of_rule(counted: Counted) -> Sort | None:
    return in_detail(counted) if counted.kind == Kind.RELEASE else by_verdict(counted)


def _last_use(by: str, counts: list[Counted]) -> int:
    """A rule is used by whatever it decides. A tool is not used by a call that is denied, or is only answered again."""
    if by != "rule":
        counts = [each for each in counts if each.result != "deny" and (each.kind != Kind.CALL or is_call(each))]
    return max((each.last for each in counts), default=0)


def _dated(listed: list[Use]) -> list[Use]:
    times = times_of([use.last for use in listed])
    return [replace(use, last_at=times.get(use.last)) for use in listed]


def _about_tool(policy: Policy, name: str) -> str:
    if tool := policy.tools.get(name):
        return f"{tool.spec.server} · {tool.spec.mode}{'' if tool.active else ' · switched off'}"
    return "resources or prompts" if name in resources_as_tools(policy).tools else GONE
