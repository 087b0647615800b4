"""The mutants that were not killed, in the part of a screen that the summary leaves."""

from collections.abc import Iterator

from evals.reports import wording
from evals.reports.groups import Group, groups_of
from evals.reports.report import Report

_MOST_GROUPS = 12
_MOST_UNDISTINGUISHED = 3


def lines(report: Report) -> Iterator[str]:
    """A line for each group, and then as much of their detail as there is room for."""
    groups = groups_of(report)
    open_ = [group for group in groups if group.lead.status in ("error", "survived")]
    # What blocks the gate is never crowded out by what does not.
    shown = sorted(open_, key=lambda group: not group.lead.blocks)[:_MOST_GROUPS]
    # One line more, unless it is needed to count the rest.
    room = _MOST_GROUPS - len(shown) + (len(shown) == len(open_))
    for group in (group for group in open_ if group in shown):
        yield _heading(group, report)
        if len(detail := _detail(group)) <= room:
            room -= len(detail)
            yield from detail
    if left := sum(group.size for group in open_ if group not in shown):
        yield f"And {left:,} more, in other groups."
    alike = [group for group in groups if group.lead.status == "undistinguished"]
    yield from (_heading(group, report) for group in alike[: min(room, _MOST_UNDISTINGUISHED)])
    if any(mutant.offered_case for mutant in report.mutants):
        yield f"To save a case for each survivor: {wording.adding_command(report)}"
    if open_ or alike:
        yield f"For every mutant, see the Evals page, or: govsite evalruns show {report.id} --json"
        yield ""


def _heading(group: Group, report: Report) -> str:
    lead = group.lead
    notes = {"allows more": lead.loosens and lead.status != "undistinguished", "does not block": not lead.blocks}
    noted = f" ({told})" if (told := "; ".join(filter(notes.get, notes))) else ""
    if group.of_writes:
        return f"{lead.status.upper()}  {group.of_writes}{noted}"
    what = f"{wording.place_of(lead, report)}: {wording.shortened(lead.description)}"
    more = f" And {len(group.rest):,} more like it." if group.rest else ""
    return f"{lead.status.upper()}  {what}{noted}{more}"


def _detail(group: Group) -> list[str]:
    lead = group.lead
    # A traceback ends with its cause.
    told = wording.indented(lead.detail)[-1:]
    if not lead.offered_case:
        return told
    advice = "    This suite passes on the policy and kills the mutant. If it says what you mean, save it:"
    return [*told, advice, "", *wording.indented(lead.offered_case), ""]
