"""How often people are asked, how long they take and how often they say yes, by tool."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import ceil
from statistics import median_high

from django import forms
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from gateway.audit.log import Kind
from gateway.models import Action, Approval, AuditEntry
from gateway.web.filtering import FilterForm
from gateway.web.roles import Viewer, page

PAGE_SIZE = 50
DAYS = 30
PERIODS = (1, 7, DAYS, 365)
# Reading them takes time in proportion, so a busier period is cut short, and the page says so.
MOST_REQUESTS = 5000

State = Approval.State
_BY_ALLOWANCE, _EDITED = "approved by giving an allowance", "approved after an edit"
_ENDS = (State.APPROVED, _EDITED, _BY_ALLOWANCE, State.REJECTED, State.EXPIRED, State.WITHDRAWN, State.WAITING)


@dataclass(kw_only=True)
class Answers:
    """To the requests that hold one tool, or to all of them."""

    tool: str = ""
    # Requests by their state, or one of the two ways of approving that are set apart.
    ends: Counter[str] = field(default_factory=Counter)
    waits: list[timedelta] = field(default_factory=list)

    @property
    def asked(self) -> int:
        return self.ends.total()

    @property
    def in_words(self) -> list[tuple[str, int]]:
        return [(str(end), self.ends[end]) for end in _ENDS if self.ends[end]]

    @property
    def yes_percent(self) -> int:
        """Rounded down, so that 100 means that nobody said no."""
        return 100 * (len(self.waits) - self.ends[State.REJECTED]) // len(self.waits) if self.waits else 0

    @property
    def usual_wait(self) -> str:
        return _roughly(median_high(self.waits)) if self.waits else ""

    @property
    def long_wait(self) -> str:
        """Nine in ten were answered within it."""
        return _roughly(sorted(self.waits)[-(len(self.waits) // 10) - 1]) if self.waits else ""


@dataclass(frozen=True, kw_only=True)
class Asking:
    overall: Answers
    by_tool: list[Answers]
    days: int
    # When the counted requests begin, if the period had more than MOST_REQUESTS.
    cut_at: datetime | None


class Filters(FilterForm):
    days = forms.IntegerField(required=False, min_value=1, max_value=3650)


@require_safe
@page(lambda viewer: viewer.oversees)
def requests(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if not (form := Filters(request.GET)).is_valid():
        return TemplateResponse(request, "activity/requests.html", {"form": form, "filtered": True}, status=400)
    found = asking(form.cleaned_data["days"] or DAYS)
    rows = Paginator(found.by_tool, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "asking": found, "rows": rows, "periods": PERIODS}
    return TemplateResponse(request, "activity/requests.html", context)


def asking(days: int = DAYS, *, tool: str = "") -> Asking:
    """A plan is one request, and counts once for each of its tools. It waits from its first asking to its last vote."""
    now = timezone.now()
    recent = Approval.objects.filter(created_at__gt=now - timedelta(days=days))
    beyond = recent.order_by("-created_at").values_list("created_at", flat=True)[MOST_REQUESTS : MOST_REQUESTS + 1]
    if cut_at := next(iter(beyond), None):
        recent = Approval.objects.filter(created_at__gt=cut_at)
    steps = Action.objects.filter(approval__in=recent.values("id"), **{"tool": tool} if tool else {}).order_by()
    tools: dict[str, set[str]] = defaultdict(set)
    for approval, name in steps.values_list("approval", "tool"):
        tools[approval].add(name)
    if tool:
        recent = recent.filter(Exists(Action.objects.filter(approval=OuterRef("id"), tool=tool)))
    # From the log, since erasure clears an action's editor.
    edits = AuditEntry.objects.filter(kind=Kind.EDIT).order_by("-seq").values_list("approval", flat=True)
    edited = set(edits[:MOST_REQUESTS])
    overdue = set(recent.filter(state=State.WAITING, expires_at__lte=now).values_list("id", flat=True))
    overall, by_tool = Answers(tool=tool), {name: Answers(tool=name) for names in tools.values() for name in names}
    columns = ("id", "state", "allowance", "created_at", "decided_at")
    for approval, state, allowance, asked_at, decided_at in recent.order_by().values_list(*columns):
        end = State.EXPIRED if approval in overdue else state
        if state == State.APPROVED:
            end = _BY_ALLOWANCE if allowance else _EDITED if approval in edited else state
        for answers in (overall, *(by_tool[name] for name in tools[approval])):
            answers.ends[end] += 1
            if decided_at and state in (State.APPROVED, State.REJECTED):
                answers.waits.append(decided_at - asked_at)
    ordered = sorted(by_tool.values(), key=lambda each: (-each.asked, each.tool))
    return Asking(overall=overall, by_tool=ordered, days=days, cut_at=cut_at)


def _roughly(wait: timedelta) -> str:
    seconds = max(0.0, wait.total_seconds())
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{ceil(seconds / size)} {unit}"
    return f"{ceil(seconds)} s"
