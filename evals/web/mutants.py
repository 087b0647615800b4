"""Which case kills which mutant."""

from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from evals.history.storing import load
from evals.models import EvalMutant, EvalRun
from evals.reports.groups import groups_of
from evals.reports.wording import adding_command
from evals.web.charts import MOST_RUNS, chart
from evals.web.gate_runs import run_named
from gateway.web.filtering import unfiltered
from gateway.web.roles import Viewer, page

GROUPS_A_PAGE = 50


@require_safe
@page(lambda viewer: viewer.oversees)
@unfiltered("run")
def mutants(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    mutated = EvalRun.objects.filter(Exists(EvalMutant.objects.filter(run=OuterRef("pk"))))
    run = run_named(request.GET["run"]) if "run" in request.GET else mutated.first()
    context = {"run": run, "last": EvalRun.objects.first()}
    if run is None:
        return TemplateResponse(request, "evals/mutants.html", context)
    report = load(run.id)
    earlier = mutated.filter(started_at__lt=run.started_at).defer("open_paths", "unreviewed")[: MOST_RUNS - 1]
    shown = {
        "report": report,
        "adding": any(mutant.offered_case for mutant in report.mutants) and adding_command(report),
        "chart": chart("Mutation score", [run, *earlier], lambda run: run.scores["mutation"]),
        "rows": Paginator(groups_of(report), GROUPS_A_PAGE).get_page(request.GET.get("page")),
    }
    return TemplateResponse(request, "evals/mutants.html", context | shown)
