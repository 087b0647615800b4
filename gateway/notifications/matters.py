"""What needs a person now. It is read from the present state, so nothing that is settled can be announced."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Q
from django.utils import timezone

from gateway.audit.alarms import REPEAT_AFTER
from gateway.models import Action, Approval
from gateway.models.notifications import Alarm
from gateway.policy.compiled import Policy
from gateway.runtime.policies import PolicyTampered, current_policy

# A reminder goes out in the last quarter of a request's life, and no earlier than this before its end.
LONGEST_WARNING = timedelta(hours=1)


class Topic(StrEnum):
    """The webhook's receivers match on these values, so they never change. The gravest comes first."""

    UNVERIFIED = "audit.verification_failed"
    UNSIGNED = "audit.checkpoint_failed"
    UNKNOWN = "action.unknown"
    UNDO_UNKNOWN = "action.undo_unknown"
    CHANGED = "tool.changed"
    MISSING = "tool.missing"
    EXPIRING = "approval.expiring"
    REQUESTED = "approval.requested"
    TEST = "test"


FOR_APPROVERS = (Topic.REQUESTED, Topic.EXPIRING)
ABOUT_TOOLS = (Topic.CHANGED, Topic.MISSING)
ALARMS: dict[str, Topic] = {Alarm.Check.VERIFY: Topic.UNVERIFIED, Alarm.Check.CHECKPOINT: Topic.UNSIGNED}


@dataclass(frozen=True, slots=True)
class Matter:
    """It holds ids, times and the registry's names, and never what an agent, a server or a person wrote."""

    topic: Topic
    # The id of an approval or an action, or the name of a tool.
    subject: str = ""
    # It differs when the same subject needs a person anew.
    occasion: str = ""
    agent: str = ""
    run: str = ""
    expires_at: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.topic} {self.subject} {self.occasion}"


def trusted_policy() -> Policy | None:
    """A forged policy is just what admins must hear of, so it cannot be allowed to stop the alarm."""
    try:
        return current_policy()
    except PolicyTampered:
        return None


def open_matters(policy: Policy | None) -> dict[str, Matter]:
    now = timezone.now()
    matters = [*_alarms(now), *_doubts(), *_requests(now), *(_tools(policy) if policy else ())]
    return {matter.key: matter for matter in matters}


def _alarms(now: datetime) -> Iterator[Matter]:
    for alarm in Alarm.objects.filter(raised_at__gt=now - REPEAT_AFTER):
        yield Matter(ALARMS[alarm.name], occasion=alarm.raised_at.isoformat())


def _doubts() -> Iterator[Matter]:
    actions = Action.objects.filter(Q(state=Action.State.UNKNOWN) | Q(undo_state=Action.Undo.UNKNOWN)).order_by()
    for action, state, agent, run in actions.values_list("id", "state", "agent", "run"):
        yield Matter(Topic.UNKNOWN if state == Action.State.UNKNOWN else Topic.UNDO_UNKNOWN, action, "", agent, run)


def _requests(now: datetime) -> Iterator[Matter]:
    waiting = Approval.objects.filter(state=Approval.State.WAITING, expires_at__gt=now).order_by("expires_at")
    for approval, agent, run, start, end in waiting.values_list("id", "agent", "run", "created_at", "expires_at"):
        # Asking again always sets a new expiry, and not always a new round.
        occasion = end.isoformat()
        yield Matter(Topic.REQUESTED, approval, occasion, agent, run, end)
        if end - now <= min((end - start) / 4, LONGEST_WARNING):
            yield Matter(Topic.EXPIRING, approval, occasion, agent, run, end)


def _tools(policy: Policy) -> Iterator[Matter]:
    """Of active tools only. The others are withheld anyway, and still have the names that a server proposed."""
    for name, pin in policy.snapshot.pins.items():
        if pin.status != "pinned" and (tool := policy.tools.get(name)) and tool.active:
            yield Matter(Topic.CHANGED if pin.status == "changed" else Topic.MISSING, name, tool.pin)
