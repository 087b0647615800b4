"""A run, against its latest entries. A standing run may hold much of the log, so the rest are read only if need be."""

from collections.abc import Collection, Iterator

from gateway.audit.log import Kind
from gateway.models import AuditEntry, Run
from gateway.web.against_log.comparing import Comparison, Difference, Evidence, last, of_kind, only_kinds

LATEST = 50


def differences(ids: Collection[str]) -> Iterator[Difference]:
    rows = list(Run.objects.filter(id__in=ids).only("agent", "person", "state", "rollback_by"))
    evidence = Evidence(AuditEntry.objects.filter(seq__in=[seq for run in rows for seq in _telling(run)]))
    entries_of = evidence.by("run")
    for run in rows:
        compared, entries = Comparison(f"Run {run.id}", evidence), entries_of[run.id]
        moves = of_kind(Kind.RUN, entries)
        compared.field("state", run.state, last(moves), absent=Run.State.RUNNING)
        compared.field("rollback", run.rollback_by, last([each for each in moves if "rollback" in each]), "actor")
        if entries:
            compared.field("agent", run.agent, entries[-1])
        if call := last(of_kind(Kind.CALL, entries)):
            compared.person(run.person, call)
        yield from compared.differences


def _telling(run: Run) -> list[int]:
    """The numbers of its moves, and of its last call."""
    entries = AuditEntry.objects.filter(run=run.id)
    latest = list(entries.values_list("seq", "kind")[:LATEST])
    moves = [seq for seq, kind in latest if kind == Kind.RUN]
    if len(latest) == LATEST and (run.rollback_by or (run.state != Run.State.RUNNING and not moves)):
        moves = list(only_kinds(entries, Kind.RUN).values_list("seq", flat=True))
    return moves + [seq for seq, kind in latest if kind == Kind.CALL][:1]
