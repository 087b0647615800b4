"""Counting votes. A vote counts for what its voter was shown, and only while they are an approver."""

from dataclasses import dataclass

from django.contrib.auth.models import User

from gateway.identity.principals import requester_of
from gateway.models import Approval
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.values import digest as digest_of
from gateway.policy.written.specs import REQUESTER
from gateway.registry.in_force import current_policy
from gateway.runtime.state.approvers import members_of, quorums_of

_MOST_LISTED = 10_000
_listed: dict[str, str] = {}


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


def listed_ballot(approval: Approval, policy: Policy) -> str:
    """The same, but arguments that a list has cut short are read only once. Editing them begins a new round."""
    actions = approval.actions.all()
    if not any(action.cut_short() for action in actions):
        return ballot(approval, policy)
    steps = [[a.id, binding_of(policy, a.tool), a.questions, a.irreversible, a.preparing] for a in actions]
    if (found := _listed.get(key := digest_of([approval.id, approval.round, steps]))) is None:
        if len(_listed) >= _MOST_LISTED:
            _listed.clear()
        found = _listed[key] = ballot(approval, policy)
    return found


def tallies(policy: Policy, approval: Approval) -> list[Tally]:
    """For each group that has a say, its members whose votes still count."""
    votes = approval.votes.filter(approve=True).values_list("user_id", "username", "digest")
    shown = listed_ballot(approval, policy) if votes else ""
    cast = {(user_id, name) for user_id, name, digest in votes if digest == shown}
    # A name can pass to a new account, which has not voted.
    voters = cast and cast & set(User.objects.filter(id__in=dict(cast)).values_list("id", "username"))
    names = sorted({name for _, name in voters})
    return [
        Tally(group, quorum, [name for name in names if counts_in(policy, name, group, approval)])
        for group, quorum in quorums_of(policy, approval.actions.all()).items()
    ]


def counts_in(policy: Policy, username: str, group: str, approval: Approval) -> bool:
    """Confirming a call is not approving it for a group that its person happens to be in."""
    member = username in members_of(policy, group, approval.run)
    return member and (group == REQUESTER or not _is_barred(policy, username, approval))


def has_quorum(policy: Policy, approval: Approval) -> bool:
    counted = tallies(policy, approval)
    return bool(counted) and all(tally.reached for tally in counted)


def is_own_call(policy: Policy, username: str, approval: Approval) -> bool:
    """Whether it was made in this person's name, and they have no part in approving it."""
    return _is_barred(policy, username, approval) and REQUESTER not in quorums_of(policy, approval.actions.all())


def _is_barred(policy: Policy, username: str, approval: Approval) -> bool:
    """From counting as a member of a group: it was made in their name, of a tool that does not let them approve."""
    if username not in (approval.run.person, requester_of(policy, approval.run)):
        return False
    for_groups = (each for each in approval.actions.all() if quorums_of(policy, [each]).keys() != {REQUESTER})
    return not all((tool := policy.tools.get(each.tool)) and tool.spec.self_approval for each in for_groups)
