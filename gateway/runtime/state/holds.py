"""Which requests an agent is waiting for just now. Every process can see that, and any can end a wait."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log
from gateway.identity.principals import Principal
from gateway.models import Action, Hold, Worker
from gateway.policy.values import Json, digest
from gateway.runtime.state.entries import links


def caller_of(principal: Principal, request_id: Json) -> str:
    return digest([principal.key, principal.run, request_id])


def begin(log: Log, hold_id: str, action: Action, *, caller: str, worker: str, seconds: float) -> None:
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


def drop_abandoned(log: Log) -> None:
    Hold.objects.exclude(worker__in=Worker.objects.values("id")).filter(until__lt=log.now).delete()


def alive() -> QuerySet[Hold]:
    return Hold.objects.filter(worker__in=Worker.alive(timezone.now()).values("id"))


def on_approval(approval_id: str) -> QuerySet[Hold]:
    return alive().filter(action__approval=approval_id, until__gt=timezone.now())


def _log(log: Log, action: Action, state: str) -> None:
    """Only approvers need to know."""
    if action.approval_id:
        log.append(Kind.HOLD, agent=action.agent, run=action.run_id, tool=action.tool, state=state, **links(action))
