"""Counting votes. A vote counts for what its voter was shown, and only while they are an approver."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User

from gateway.models import Action, Approval
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.values import digest as digest_of
from gateway.registry.in_force import current_policy


@dataclass(frozen=True, slots=True)
class Tally:
    group: str
    quorum: int
    voters: list[str]

    @property
    def reached(self) -> bool:
        return len(self.voters) >= self.quorum


def ballot(approval: Approval, policy: Policy | None = None) -> str:
    """The digest of what an approver is shown. A vote counts only while the approval still has the same one."""
    policy = policy or current_policy()
    steps = [
        [
            action.id,
            action.arguments,
            binding_of(policy, action.tool),
            action.questions,
            action.irreversible,
            action.preparing,
        ]
        for action in approval.actions.all()
    ]
    return digest_of([approval.id, approval.round, steps])


def tallies(policy: Policy, approval: Approval) -> list[Tally]:
    """For each group that has a say, its members whose votes still count."""
    votes = approval.votes.filter(approve=True, digest=ballot(approval, policy))
    cast = set(votes.values_list("user_id", "username"))
    # A name can pass to a new account, which has not voted.
    voters = cast and cast & set(User.objects.filter(id__in=dict(cast)).values_list("id", "username"))
    voters = {voter for voter in voters if not is_own_call(policy, voter[1], approval)}
    return [
        Tally(group, quorum, sorted({name for _, name in voters if name in policy.members(group)}))
        for group, quorum in quorums_of(policy, list(approval.actions.all())).items()
    ]


def has_quorum(policy: Policy, approval: Approval) -> bool:
    counted = tallies(policy, approval)
    return bool(counted) and all(tally.reached for tally in counted)


def is_own_call(policy: Policy, username: str, approval: Approval) -> bool:
    """Whether it was made in this person's name, of a tool that does not let them approve that."""
    run = approval.run
    # The key has the person's present name, should they have been renamed since.
    key = policy.snapshot.keys.get(run.key)
    if username not in (run.person, key and key.person):
        return False
    tools = [policy.tools.get(action.tool) for action in approval.actions.all()]
    return not all(tool and tool.spec.self_approval for tool in tools)


def quorums_of(policy: Policy, actions: Sequence[Action]) -> dict[str, int]:
    quorums: dict[str, int] = {}
    for action in actions:
        tool = policy.tools.get(action.tool)
        group, quorum = (tool.spec.approvers, tool.spec.quorum) if tool else (action.approvers, action.quorum)
        quorums[group] = max(quorum, quorums.get(group, 1))
    return quorums
