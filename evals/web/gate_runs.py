"""The gate's runs: the latest, all of them, one, and two compared."""

from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from evals import jobs
from evals.history.comparing import compare
from evals.history.storing import load
from evals.models import EvalRun
from evals.subjects import policy_digest
from evals.web.charts import MOST_RUNS, chart
from gateway.policy.values import digest
from gateway.web.filtering import unfiltered
from gateway.web.roles import Viewer, page
from gateway.web.tags import when

RUNS_A_PAGE = 20
CASES_A_PAGE = 10
DIFFERENCES_A_PAGE = 100


@require_safe
@page(lambda viewer: viewer.oversees)
@unfiltered()
def history(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    runs = EvalRun.objects.defer("open_paths", "unreviewed")
    recent = list(runs[:MOST_RUNS])
    context = _standing(viewer) | {
        "folder": jobs.cases_folder(),
        "usual_folder": settings.GOVSITE_HOME / "evals",
        "rows": Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page")),
        "recent": recent,
        "charts": [
            chart("Cases passed", recent, lambda run: run.scores["cases_passed"] / run.scores["cases"]),
            chart("Quality", recent, lambda run: run.scores["quality"]),
            chart("Mutation score", recent, lambda run: run.scores["mutation"]),
        ],
    }
    if recent:
        context["report"] = load(recent[0].id)
    return TemplateResponse(request, "evals/history.html", context)


@require_safe
@page(lambda viewer: viewer.oversees)
def panel(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The overview's card. The gate writes nothing to the log, so the card asks again, and says what it shows."""
    last, job = EvalRun.objects.only("started_at").first(), jobs.latest()
    showing = digest([last and [last.id, when(last.started_at)], job.claim, job.failure, viewer.policy.version])
    if request.GET.get("showing") == showing:
        return HttpResponse(status=204)
    return TemplateResponse(request, "evals/panel.html", _standing(viewer) | {"showing": showing})


@require_safe
@page(lambda viewer: viewer.oversees)
def result(request: HttpRequest, viewer: Viewer, eval_id: str) -> HttpResponse:
    run = run_named(eval_id)
    report = load(run.id)
    flawed = [(suite, case) for suite, case in report.cases() if case.status != "passed" or case.unmet("quality")]
    flawed.sort(key=lambda pair: pair[1].status == "passed")
    context = {
        "run": run,
        "report": report,
        "previous": EvalRun.objects.filter(started_at__lt=run.started_at).first(),
        "rows": Paginator(flawed, CASES_A_PAGE).get_page(request.GET.get("page")),
    }
    return TemplateResponse(request, "evals/result.html", context)


@require_safe
@page(lambda viewer: viewer.oversees)
def comparison(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    before, after = (run_named(request.GET.get(side, "")) for side in ("before", "after"))
    differences = compare(load(before.id), load(after.id))
    context = {
        "before": before,
        "after": after,
        "sides": {"Before": before, "After": after},
        "recent": dict.fromkeys([*EvalRun.objects.defer("open_paths", "unreviewed")[:MOST_RUNS], after, before]),
        "worse": sum(difference.worse for difference in differences),
        "rows": Paginator(differences, DIFFERENCES_A_PAGE).get_page(request.GET.get("page")),
    }
    return TemplateResponse(request, "evals/comparison.html", context)


def run_named(eval_id: str) -> EvalRun:
    if not eval_id.isprintable() or (run := EvalRun.objects.filter(id=eval_id).first()) is None:
        raise Http404
    return run


def _standing(viewer: Viewer) -> dict[str, Any]:
    last = EvalRun.objects.first()
    stale = last and viewer.policy.version and last.policy_digest != policy_digest(viewer.policy.snapshot)
    return {"last": last, "stale": bool(stale), "job": jobs.latest()}
