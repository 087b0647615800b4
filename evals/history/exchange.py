"""The history as JSON Lines, a run to a line, so that results from CI can reach an installation."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from django.db import IntegrityError, transaction
from pydantic import ValidationError

from evals.history.storing import load, store
from evals.models import EvalRun
from evals.reports.report import Report
from gateway.policy.problems import problems_in
from gateway.refusals import Refused

MAX_IMPORT_BYTES = 256 * 2**20


def as_line(report: Report) -> str:
    """In ASCII, whatever the locale. Scores are left out: an import works them out again from the results."""
    return json.dumps(report.model_dump(mode="json", exclude_computed_fields=True), separators=(",", ":"))


def import_runs(path: Path) -> tuple[int, int]:
    """All or nothing. Returns how many runs were added, and how many were there already."""
    # Read first: on SQLite, no call is decided while the transaction is open.
    reports, added = list(_read(path)), 0
    try:
        with transaction.atomic():
            for number, report in reports:
                if not EvalRun.objects.filter(id=report.id).exists():
                    store(report, imported=True)
                    added += 1
                elif load(report.id) != report:
                    raise _refusal(path, number, f"The history has {report.id} already, with other results")
    except IntegrityError:
        raise Refused("Another import has just added one of these runs. Nothing was imported. Try again.") from None
    return added, len(reports) - added


def _read(path: Path) -> Iterator[tuple[int, Report]]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_IMPORT_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_IMPORT_BYTES:
        raise Refused(f"{path} is over {MAX_IMPORT_BYTES:,} bytes. Split it between lines, and import each part.")
    for number, line in enumerate(data.removeprefix(BOM_UTF8).splitlines(), 1):
        try:
            if line.strip():
                yield number, Report.model_validate_json(line)
        except ValidationError as error:
            fault = f"This is not a UTF-8 line of `govsite evalruns export` ({problems_in(error)[0]})"
            raise _refusal(path, number, fault) from None


def _refusal(path: Path, number: int, fault: str) -> Refused:
    return Refused(f"{path}, line {number}: {fault}. Nothing was imported.")
