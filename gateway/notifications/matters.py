"""What can need a person. A message is worded from the present state, so nothing that is settled is announced."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from django.utils import timezone

from gateway.models import Action, Approval
from gateway.policy.compiled import Policy
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.runtime.state.approvers import members_of, quorums_of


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
ABOUT_ACTIONS = (Topic.UNKNOWN, Topic.UNDO_UNKNOWN)
ABOUT_TOOLS = (Topic.CHANGED, Topic.MISSING)


@dataclass(frozen=True, slots=True)
class Matter:
    """It holds ids, times and the registry's names, and never what an agent, a server or a person wrote."""

    topic: Topic
    # The id of an approval or an action, or the name of a tool.
    subject: str = ""
    agent: str = ""
    run: str = ""
    tools: tuple[str, ...] = ()
    # Of a request: the groups that it waits for, and until when.
    groups: tuple[str, ...] = ()
    expires_at: datetime | None = None
    # The members of those groups.
    approvers: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return key_of(self.topic, self.subject)


def key_of(topic: Topic, subject: str = "") -> str:
    """All that the outbox keeps of a matter."""
    return f"{topic} {subject}"


def trusted_policy() -> Policy | None:
    """A forged policy is just what admins must hear of, so it cannot be allowed to stop the alarm."""
    try:
        return current_policy()
    except PolicyTampered:
        return None


def still_open(keys: Collection[str], policy: Policy | None) -> list[Matter]:
    """The gravest first. A failed check or a changed tool is worth knowing of even when it has been put right."""
    subjects = defaultdict[str, set[str]](set)
    for key in keys:
        name, _, subject = key.partition(" ")
        subjects[name].add(subject)
    subjects[Topic.REQUESTED] -= subjects[Topic.EXPIRING]

    matters: list[Matter] = []
    for topic in filter(subjects.get, Topic):
        if topic in FOR_APPROVERS:
            matters.extend(_requests(topic, subjects[topic], policy) if policy else ())
        elif topic in ABOUT_ACTIONS:
            matters.extend(_doubts(topic, subjects[topic]))
        else:
            matters.extend(Matter(topic, name, tools=(name,) if name else ()) for name in sorted(subjects[topic]))
    return matters


def _requests(topic: Topic, ids: set[str], policy: Policy) -> Iterator[Matter]:
    steps = defaultdict[str | None, list[Action]](list)
    for action in Action.objects.filter(approval__in=ids).only("approval", "tool", "approvers", "quorum", "questions"):
        steps[action.approval_id].append(action)
    waiting = Approval.objects.filter(id__in=ids, state=Approval.State.WAITING, expires_at__gt=timezone.now())
    for each in waiting.order_by("expires_at").select_related("run"):
        tools = tuple(dict.fromkeys(action.tool for action in steps[each.id]))
        groups = tuple(quorums_of(policy, steps[each.id]))
        people = tuple(dict.fromkeys(name for group in groups for name in members_of(policy, group, each.run)))
        yield Matter(topic, each.id, each.agent, each.run_id, tools, groups, each.expires_at, people)


def _doubts(topic: Topic, ids: set[str]) -> Iterator[Matter]:
    unknown = {"state": Action.State.UNKNOWN} if topic is Topic.UNKNOWN else {"undo_state": Action.Undo.UNKNOWN}
    actions = Action.objects.filter(id__in=ids, **unknown)
    for action, agent, run, tool in actions.values_list("id", "agent", "run", "tool"):
        yield Matter(topic, action, agent, run, (tool,))
