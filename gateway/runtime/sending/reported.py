"""A send that the client makes itself. Its outcome is the client's word, so no later decision rests on it."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from gateway.audit.log import Log
from gateway.models import Action, AwaitedReport
from gateway.runtime.sending.pending import PendingSend
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import collect, end_action
from gateway.runtime.state.entries import links, log_outcome
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.run_states import reconsider

LONGEST_WAIT = timedelta(hours=24)
_STATES = {Status.DONE: Action.State.DONE, Status.FAILED: Action.State.FAILED}


def await_report(log: Log, pending: PendingSend, use: str) -> None:
    """In the transaction that recorded the send. `use` is what the client's report will know it by."""
    action = Action.objects.get(id=pending.claims[0]) if pending.claims else None
    if action:
        # The client tells its model the outcome, so the same call again is a new one.
        action_states.move(action, Action.State.UNREPORTED, finished_at=log.now, worker="", collected=True)
        reconsider(log, action.run_id)
    AwaitedReport.objects.filter(until__lte=log.now).delete()
    AwaitedReport.objects.create(
        seq=pending.seq,
        use=use,
        run=pending.run,
        tool=pending.tool.name,
        action=action,
        until=log.now + LONGEST_WAIT,
    )


def take_back(pending: PendingSend) -> None:
    """Its decision was committed too late, so the client was told no, and has nothing to report."""
    AwaitedReport.objects.filter(seq=pending.seq).delete()


def record_report(log: Log, use: str, outcome: Outcome) -> int | None:
    """Returns its entry, or None if no such use was let through, or it has been reported."""
    awaited = AwaitedReport.objects.filter(use=use, until__gt=log.now)
    # A client with no ids may have run this call before, and never reported it.
    if (report := awaited.select_related("run", "action").order_by("seq").last()) is None:
        return None
    run, action, call = report.run, report.action, report.seq
    report.delete()
    seq = log_outcome(log, run, report.tool, call, outcome, reported=True, **(links(action) if action else {}))
    if action and action.state == Action.State.UNREPORTED:
        action_states.move(action, _STATES[outcome.status], outcome_seq=seq, finished_at=log.now, result=outcome.result)
    return seq


def never_called(now: datetime) -> QuerySet[Action]:
    """Approved, and its client did not come back before the request would have expired, or its run ended."""
    too_late = Q(approval__expires_at__lte=now) | Q(run__ended_at__isnull=False)
    return Action.objects.filter(too_late, state=Action.State.QUEUED, hooked=True)


def lapse(log: Log, action: Action) -> None:
    end_action(log, action, Action.State.CANCELLED, "It was approved, but the agent did not make the call again.")
    collect(action)
