"""Who must approve a stored action now. Its questions say what its rules named, and the policy what its tool does."""

from collections.abc import Collection, Iterable

from django.db.models import Q, TextField, Value
from django.db.models.functions import Cast, StrIndex
from django.db.models.lookups import GreaterThan

from gateway.models import Action, Consent, Run
from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import quorums_for
from gateway.policy.decisions import Question
from gateway.policy.values import dump
from gateway.policy.written.specs import REQUESTER


def naming_in(action: Action) -> list[Question]:
    """Its questions that bear on who must approve."""
    return [Question(**each) for each in action.questions if "approvers" in each or "quorum" in each]


def quorums_of(policy: Policy, actions: Iterable[Action]) -> dict[str, int]:
    quorums: dict[str, int] = {}
    for action in actions:
        usual = tool.spec if (tool := policy.tools.get(action.tool)) else action
        for group, quorum in quorums_for(usual.approvers, usual.quorum, naming_in(action)).items():
            quorums[group] = max(quorum, quorums.get(group, 1))
    return quorums


def members_of(policy: Policy, group: str, run: Run) -> tuple[str, ...]:
    """The requester is a group of one, for as long as they may use the agent."""
    if group != REQUESTER:
        return policy.members(group)
    if key := policy.snapshot.keys.get(run.key):
        name = key.person
    else:
        # The name that the run began with can have passed to another account.
        name = run.person if Consent.objects.filter(key=run.key, user__username=run.person).exists() else ""
    return (name,) if name and policy.may_use(name, run.agent) else ()


def is_approver(policy: Policy, username: str, action: Action) -> bool:
    """Whether they are in any of the groups that must approve it."""
    return any(
        username in (members_of(policy, group, action.run) if group == REQUESTER else policy.members(group))
        for group in quorums_of(policy, [action])
    )


def put_to(policy: Policy, username: str, *, ever: bool = False) -> Q:
    """`is_approver` as a filter of actions. With `ever`, also those of a tool that has since passed to others."""

    def of(groups: Collection[str]) -> Q:
        tools = Q(tool__in=[name for name, tool in policy.snapshot.tools.items() if tool.approvers in groups])
        found = (tools | Q(approvers__in=groups) if ever else tools) & ~_names("")
        for group in groups:
            found |= _names(dump(group))
        return found

    keys = Consent.objects.filter(user__username=username).values("key")
    theirs = Q(run__in=Run.objects.filter(key__in=keys))
    agents = [agent for agent in policy.snapshot.agents if policy.may_use(username, agent)]
    return of(policy.groups_of(username)) | (Q(agent__in=agents) & of([REQUESTER]) & theirs)


def in_words(groups: Iterable[str], joint: str) -> str:
    named = (f"a member of the group {group}" if group != REQUESTER else "the call's own person" for group in groups)
    return f" {joint} ".join(named).replace(f" {joint} a member of the group ", f" {joint} ")


def _names(group: str) -> Q:
    """Inside a JSON string every quote is escaped, so only a key can match. SQLite's LIKE would ignore case."""
    return Q(GreaterThan(StrIndex(Cast("questions", TextField()), Value(f',"approvers":{group}')), 0))
