"""Like mutants together, in the order in which they need a person: their own rules before the registry's rows."""

from collections import defaultdict
from dataclasses import dataclass

from evals.reports.report import MutantReport, Report
from evals.results import FAMILIES

_STATUSES = ("error", "survived", "undistinguished", "killed")
_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class Group:
    """They have one status and one family."""

    lead: MutantReport
    rest: list[MutantReport]

    @property
    def size(self) -> int:
        return 1 + len(self.rest)

    @property
    def of_writes(self) -> str:
        """What to say in place of the lead's description, if it is several writes that were each made a read."""
        if self.lead.family != "writes" or not self.rest:
            return ""
        names = [str(mutant.place[1]) for mutant in (self.lead, *self.rest)[:_MOST_NAMED]]
        more = f" and {self.size - len(names):,} more" if self.size > len(names) else ""
        return f"{self.size:,} writes are each made a read: {', '.join(names)}{more}."


def groups_of(report: Report) -> list[Group]:
    alike = defaultdict(list)
    for mutant in sorted(report.mutants, key=_rank):
        alike[mutant.status, mutant.family, _subject(mutant)].append(mutant)
    return [Group(lead, rest) for lead, *rest in alike.values()]


def _subject(mutant: MutantReport) -> object:
    """A tool's mutants go by what is changed, and any other's by whose it is."""
    if mutant.family in ("tools", "writes"):
        return mutant.place[2:3]
    return mutant.place[:2] or mutant.id


def _rank(mutant: MutantReport) -> tuple[int, int, bool]:
    family = FAMILIES.index(mutant.family) if mutant.family in FAMILIES else -1
    return _STATUSES.index(mutant.status), family, not mutant.loosens
