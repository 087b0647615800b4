"""Which requests an agent is waiting for just now. Every process can see that, and any can end a wait."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log
from gateway.models import Action, Hold, Worker
from gateway.runtime.state.entries import links


def begin(log: Log, hold_id: str, action: Action, *, caller: str, worker: str, seconds: float) -> None:
    # Only a process that died leaves its rows behind.
    Hold.objects.filter(until__lt=log.now - timedelta(hours=1)).delete()
    until = log.now + timedelta(seconds=seconds)
    Hold.objects.create(id=hold_id, action=action, caller=caller, worker=worker, until=until)
    _log(log, action, "waiting")


def end(log: Log, hold_id: str) -> bool:
    """False if it had been ended already."""
    if (hold := Hold.objects.select_related("action").filter(id=hold_id).first()) is None:
        return False
    hold.delete()
    if hold.action.state in Action.OPEN:
        _log(log, hold.action, "left")
    return True


def on_approval(approval_id: str) -> QuerySet[Hold]:
    now = timezone.now()
    alive = Worker.objects.filter(alive_until__gt=now).values("id")
    return Hold.objects.filter(action__approval=approval_id, until__gt=now, worker__in=alive)


def _log(log: Log, action: Action, state: str) -> None:
    log.append(Kind.HOLD, agent=action.agent, run=action.run_id, tool=action.tool, state=state, **links(action))
