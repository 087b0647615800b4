"""A report as rows, and back."""

from django.db import transaction

from evals.models import EvalCase, EvalMutant, EvalRun, EvalSuite
from evals.reports.report import CaseReport, MutantReport, PolicyReport, Report, SuiteReport
from gateway.refusals import NotFound

_COLUMNS = {"id", "seconds", "mutants_skipped", "only", "open_paths", "unreviewed", "passed", "scores"}


@transaction.atomic
def store(report: Report, *, imported: bool = False) -> EvalRun:
    run = EvalRun.objects.create(
        started_at=report.started_at,
        imported=imported,
        **report.model_dump(mode="json", include=_COLUMNS),
        **{f"policy_{name}": value for name, value in report.policy},
    )
    for suite in report.suites:
        row = EvalSuite.objects.create(run=run, **suite.model_dump(exclude={"cases"}))
        EvalCase.objects.bulk_create(EvalCase(suite=row, **case.model_dump(mode="json")) for case in suite.cases)
    EvalMutant.objects.bulk_create(
        EvalMutant(run=run, key=mutant.id, **mutant.model_dump(mode="json", exclude={"id"}))
        for mutant in report.mutants
    )
    return run


def load(run_id: str) -> Report:
    run = EvalRun.objects.filter(id=run_id).first() if run_id.isprintable() else None
    if run is None:
        raise NotFound(f"There is no eval run {run_id}. `govsite evalruns list` shows them.")
    return Report(
        id=run.id,
        started_at=run.started_at,
        seconds=run.seconds,
        policy=PolicyReport(**{name: getattr(run, f"policy_{name}") for name in PolicyReport.model_fields}),
        suites=tuple(map(_suite, run.suites.all())),
        mutants=tuple(
            MutantReport(id=row.pop("key"), **row)
            for row in map(dict, run.mutants.values("key", *MutantReport.model_fields.keys() - {"id"}))
        ),
        mutants_skipped=run.mutants_skipped,
        only=run.only,
        open_paths=run.open_paths,
        unreviewed=run.unreviewed,
    )


def _suite(row: EvalSuite) -> SuiteReport:
    cases = tuple(map(CaseReport.model_validate, row.cases.values(*CaseReport.model_fields)))
    return SuiteReport(name=row.name, file=row.file, threshold=row.threshold, cases=cases)
