"""An approval's life: asked, asked again, and closed."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import QuerySet

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Run
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.values import Json
from gateway.runtime.state import action_states
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.wording.requests import ENDINGS


def open_approval(log: Log, policy: Policy, run: Run, actions: Iterable[Action], *, plan: bool = False) -> Approval:
    return Approval.objects.create(
        id=new_id("apr"),
        run=run,
        agent=run.agent,
        plan=plan,
        created_at=log.now,
        expires_at=expiry_of(log, policy, actions),
    )


def move_approval(log: Log, approval: Approval, state: Approval.State, **more: Json) -> None:
    approval.state = state
    approval.save()
    log.append(Kind.APPROVAL, agent=approval.agent, run=approval.run_id, approval=approval.id, state=state, **more)
    reconsider(log, approval.run_id)


def queue_approved(log: Log, approval: Approval, *, by: str, note: str = "", allowance: str = "") -> None:
    approval.decided_at, approval.decided_by, approval.note, approval.allowance = log.now, by, note, allowance
    action_states.move_all(approval.actions.filter(state=Action.State.WAITING), Action.State.QUEUED)
    move_approval(log, approval, Approval.State.APPROVED, actor=by, allowance=allowance)


def close_unapproved(
    log: Log, approval: Approval, state: Approval.State, *, by: str = "", note: str = "", why: str = ""
) -> None:
    """`why` is what its agent and its page are told, where the state alone would not explain it."""
    approval.decided_at, approval.decided_by, approval.note = log.now, by, note
    cancel_unsent(log, approval, why or ENDINGS[state])
    move_approval(log, approval, state, actor=by)


def cancel_unsent(log: Log, approval: Approval, why: str) -> None:
    unsent = approval.actions.filter(state__in=Action.UNSENT)
    action_states.move_all(unsent, Action.State.CANCELLED, detail=why, finished_at=log.now, worker="", preparing=False)


def ask_again(log: Log, policy: Policy, approval: Approval, notice: str, *, votes_lapse: bool = True) -> None:
    actions = list(approval.actions.filter(state__in=Action.UNSENT))
    for action in actions:
        binding = binding_of(policy, action.tool) or action.binding
        action_states.move(action, Action.State.WAITING, binding=binding, worker="")
    approval.round += votes_lapse
    approval.notice, approval.expires_at = notice, expiry_of(log, policy, actions)
    approval.decided_at, approval.decided_by, approval.note, approval.allowance = None, "", "", ""
    move_approval(log, approval, Approval.State.WAITING, round=approval.round)


def overdue(now: datetime) -> QuerySet[Approval]:
    return Approval.objects.filter(state=Approval.State.WAITING, expires_at__lte=now)


def expire_if_due(log: Log, approval: Approval) -> bool:
    due = approval.state == Approval.State.WAITING and approval.expires_at <= log.now
    if due:
        close_unapproved(log, approval, Approval.State.EXPIRED)
    return due


def expiry_of(log: Log, policy: Policy, actions: Iterable[Action]) -> datetime:
    seconds = [policy.tools[action.tool].spec.expires for action in actions if action.tool in policy.tools]
    return log.now + timedelta(seconds=min(seconds, default=0))
