"""Erasing stored arguments, results and notes. The log holds only their salted digests, so it still verifies."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Case, F, Q, QuerySet, TextField, Value, When
from django.utils import timezone

from gateway.audit.index import forgetting
from gateway.audit.log import Kind, locked_log
from gateway.models import (
    Action,
    Allowance,
    Approval,
    AuditEntry,
    AwaitedReport,
    Observation,
    Payload,
    Remembered,
    Run,
    Vote,
)
from gateway.refusals import NotFound
from gateway.registry.allowances import live

ERASED = "Its arguments and result have been erased."
# The log is locked for one batch at a time, and waiting calls get their turn in the pause.
BATCH = 500
PAUSE_SECONDS = 0.05

Rows = QuerySet[Any]


def erase_older(cutoff: datetime, *, actor: str) -> Counter[str]:
    earlier = AuditEntry.objects.filter(at__lt=cutoff).order_by("-at", "-seq")
    old = Q(seq__lte=earlier.values_list("seq", flat=True).first() or 0)
    scope = {
        "reports": old,
        "payloads": old,
        "index": old,
        "actions": old & ~Q(finished_at__gte=cutoff),
        "votes": old,
        "approvals": Q(decided_at__lt=cutoff),
        "allowances": Q(given_at__lt=cutoff),
        "observations": old,
        "runs": Q(ended_at__lt=cutoff),
    }
    return _erase(scope, actor=actor, before=f"{cutoff:%Y-%m-%dT%H:%M:%S.%fZ}")


def erase_run(run_id: str, *, actor: str) -> Counter[str]:
    if not Run.objects.filter(id=run_id).exists():
        raise NotFound(f"There is no run with the id {run_id}.")
    own = Q(run=run_id)
    # Those that were tied to it or used by it.
    allowances = AuditEntry.objects.filter(own, kind=Kind.ALLOWANCE).values("approval")
    entries = Q(seq__in=AuditEntry.objects.filter(own | Q(approval__in=allowances)).values("seq"))
    scope = {
        "reports": own,
        "payloads": entries,
        "index": entries,
        "actions": own,
        "votes": Q(approval__run=run_id),
        "approvals": own,
        "allowances": Q(id__in=allowances),
        "observations": own,
        "runs": Q(id=run_id),
    }
    return _erase(scope, actor=actor, run=run_id)


def unfinished() -> QuerySet[Action]:
    """Actions that may yet be sent, resolved or undone. They keep their data, as do the other steps of their plans."""
    return Action.objects.filter(Q(state__in=Action.OPEN) | Q(undo_state__in=Action.UNDO_OPEN) | Q(worker__gt=""))


def _erase(scope: dict[str, Q], **fields: Any) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, rows, clear in _copies():
        for batch in _batches(rows.filter(scope[name])):
            # The batch is selected again under the lock: a rollback may have reopened an action.
            with locked_log() as log:
                if count := clear(batch):
                    log.append(Kind.ERASURE, erased=name, count=count, **fields)
                    counts[name] += count
    forgetting.purge()
    return counts


def _copies() -> Iterator[tuple[str, Rows, Callable[[Rows], int]]]:
    """Each place that holds such data, the rows that can do without it, and how it is cleared."""
    actions = unfinished().order_by().values("id")
    approvals = unfinished().order_by().filter(approval__isnull=False).values("approval")
    payloads = Payload.objects.all()
    in_use = live(timezone.now()).order_by().values("id")
    for needed in (Q(action__in=actions), Q(approval__in=approvals), Q(approval__in=in_use)):
        payloads = payloads.exclude(seq__in=AuditEntry.objects.filter(needed).order_by().values("seq"))
    # These go first, or a late report could put a result back.
    yield "reports", AwaitedReport.objects.all(), lambda rows: rows.delete()[0]
    yield "payloads", payloads, _delete_payloads
    yield "index", forgetting.left_behind(), lambda rows: len(_forget(rows))
    finished = Action.objects.exclude(id__in=actions).exclude(approval__in=approvals)
    yield "actions", finished.exclude(detail=ERASED), _clear_actions
    yield "votes", Vote.objects.exclude(note="").exclude(approval__in=approvals), lambda rows: rows.update(note="")
    yield "approvals", Approval.objects.exclude(note="").exclude(id__in=approvals), lambda rows: rows.update(note="")
    over = Allowance.objects.exclude(salt="").exclude(id__in=in_use)
    yield "allowances", over, lambda rows: rows.update(condition="", sentence="", salt="")
    # A precondition takes a call with no evidence for one that failed, and denies.
    yield "observations", Observation.objects.exclude(evidence=""), lambda rows: rows.update(evidence="")
    # A rule may deny for what a run has seen, so a run that can still act forgets nothing.
    ended = Run.objects.filter(ended_at__isnull=False).exclude(id__in=unfinished().order_by().values("run"))
    yield "runs", ended.exclude(seen=""), _clear_runs


def _clear_runs(runs: Rows) -> int:
    Remembered.objects.filter(run__in=runs.values("id")).delete()
    return runs.update(seen="")


def _delete_payloads(rows: Rows) -> int:
    return Payload.objects.filter(seq__in=_forget(rows)).delete()[0]


def _forget(rows: Rows) -> list[int]:
    if numbers := list(rows.values_list("seq", flat=True)):
        forgetting.forget(numbers)
    return numbers


def _clear_actions(rows: Rows) -> int:
    # While the agent has yet to collect the outcome, a repeat must still find the action, and not run again.
    rows.filter(Q(collected=True) | Q(run__ended_at__isnull=False)).update(identity="")
    could_be_undone = Q(inverse__isnull=False) & ~Q(undo_state=Action.Undo.UNDONE)
    return rows.update(
        arguments={},
        proposed_arguments=None,
        edited_by="",
        person="",
        result=None,
        detail=ERASED,
        before="",
        after="",
        preview="",
        undo_call="",
        undo_detail="",
        irreversible=Case(When(could_be_undone, Value(ERASED)), default=F("irreversible"), output_field=TextField()),
    )


def _batches(rows: Rows) -> Iterator[Rows]:
    keys = rows.order_by("pk").values_list("pk", flat=True)
    batch = list(keys[:BATCH])
    while batch:
        yield rows.filter(pk__in=batch)
        if batch := list(keys.filter(pk__gt=batch[-1])[:BATCH]):
            time.sleep(PAUSE_SECONDS)
