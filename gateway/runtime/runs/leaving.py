"""Calling off what a person who has left had asked for. The last check would refuse it, but nobody should be asked."""

from collections.abc import Iterable

from gateway.audit.log import Log
from gateway.models import Action, Approval, Run
from gateway.runtime.runs.task_runs import interrupt
from gateway.runtime.state.actions import end_action
from gateway.runtime.state.approvals import close_unapproved
from gateway.runtime.state.runs import locked_run

_WHY = "The person in whose name it was made has left."


def call_off(log: Log, keys: Iterable[str]) -> None:
    """A standing run stays open, so that an agent cannot shed its labels this way."""
    for run in Run.objects.filter(key__in=keys, state=Run.State.RUNNING, standing=False).only("id"):
        interrupt(log, locked_run(log, run.id), _WHY)
    for approval in Approval.objects.filter(run__key__in=keys, state=Approval.State.WAITING):
        close_unapproved(log, approval, Approval.State.WITHDRAWN, why=_WHY)
    # One at a time, since ending a step ends the rest of its plan.
    while unsent := Action.objects.filter(run__key__in=keys, state__in=Action.UNSENT).first():
        end_action(log, unsent, Action.State.CANCELLED, _WHY)
