"""People's votes. Membership of the tool's approver group is all that counts: staff and superusers have no say."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log, locked_log
from gateway.models import Action, Approval, Vote
from gateway.policy.compiled import Policy
from gateway.policy.values import digest as digest_of
from gateway.policy.values import flaw
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import current_policy, policy_at
from gateway.runtime.state.actions import binding_of
from gateway.runtime.state.approvals import close_unapproved, expire_if_due, move_approval

LONGEST_NOTE = 2000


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


def may_decide(policy: Policy, username: str, approval: Approval) -> bool:
    return any(username in policy.members(group) for group in quorums_of(policy, list(approval.actions.all())))


def is_own_call(policy: Policy, username: str, approval: Approval) -> bool:
    """Whether it was made in this person's name, of a tool that does not let them approve that."""
    run = approval.run
    # The key has the person's present name, should they have been renamed since.
    key = policy.snapshot.keys.get(run.key)
    if username not in (run.person, key and key.person):
        return False
    tools = [policy.tools.get(action.tool) for action in approval.actions.all()]
    return not all(tool and tool.spec.self_approval for tool in tools)


def waiting_for(policy: Policy, username: str) -> QuerySet[Approval]:
    tools = [name for name, tool in policy.tools.items() if username in policy.members(tool.spec.approvers)]
    mine = Action.objects.filter(state=Action.State.WAITING, tool__in=tools).values("approval")
    waiting = Approval.objects.filter(state=Approval.State.WAITING, expires_at__gt=timezone.now(), id__in=mine)
    voted = Vote.objects.filter(approval__in=waiting, username=username).select_related("approval")
    settled = [vote.approval_id for vote in voted if vote.digest == ballot(vote.approval, policy)]
    consents = [key_id for key_id, key in policy.snapshot.keys.items() if key.person == username]
    theirs = waiting.filter(Q(run__person=username) | Q(run__key__in=consents)).select_related("run")
    return waiting.exclude(id__in=settled + [each.id for each in theirs if is_own_call(policy, username, each)])


def vote(approval_id: str, user: User, *, approve: bool, digest: str, note: str = "", via: str) -> Approval:
    """`digest` is the ballot that the person saw. One rejection closes the request."""
    check_note(note)
    with locked_log() as log:
        policy = policy_at(log.head)
        approval = open_to(log, policy, user, approval_id)
        if approve and is_own_call(policy, user.username, approval):
            raise NotPermitted(f"This call was made in the name of {user.username}, so someone else must approve it.")
        if approve and approval.actions.filter(preparing=True).exists():
            raise Refused("The gateway is still reading what this would change. Try again in a moment.")
        if approve and digest != ballot(approval, policy):
            raise Refused("The request has changed since you opened it. Read it again, then decide.")
        voted = approval.votes.filter(user_id=user.pk, approve=True, digest=digest).exists()
        if not (approve and voted):
            _record(log, approval, user, approve=approve, digest=ballot(approval, policy), note=note, via=via)
        if not approve:
            close_unapproved(log, approval, Approval.State.REJECTED, by=user.username, note=note)
        elif has_quorum(policy, approval):
            _release(log, approval, user, note)
        elif voted:
            raise Refused("You have approved this already. It needs another person's approval too.")
    return approval


def open_to(log: Log, policy: Policy, user: User, approval_id: str) -> Approval:
    """The approval, if it is waiting and this person has a say in it."""
    approval = Approval.objects.filter(id=approval_id).first() if approval_id.isprintable() else None
    if approval is None:
        raise NotFound(f"There is no approval with the id {approval_id}.")
    if not (user.is_active and may_decide(policy, user.username, approval)):
        groups = " or ".join(quorums_of(policy, list(approval.actions.all())))
        raise NotPermitted(f"Only a member of the group {groups} can decide this, and {user.username} is not one.")
    expire_if_due(log, approval)
    if approval.decided_by:
        raise Refused(f"{approval.decided_by} has already {approval.state} this request.")
    if approval.state != Approval.State.WAITING:
        raise Refused(f"This request is {approval.state}, and can no longer be decided.")
    return approval


def check_note(note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise Refused(f"A note can have at most {LONGEST_NOTE} characters.")
    if "\0" in note or flaw(note, depth=0):
        raise Refused("The note holds a character that cannot be stored.")


def quorums_of(policy: Policy, actions: Sequence[Action]) -> dict[str, int]:
    quorums: dict[str, int] = {}
    for action in actions:
        tool = policy.tools.get(action.tool)
        group, quorum = (tool.spec.approvers, tool.spec.quorum) if tool else (action.approvers, action.quorum)
        quorums[group] = max(quorum, quorums.get(group, 1))
    return quorums


def _record(log: Log, approval: Approval, user: User, *, approve: bool, digest: str, note: str, via: str) -> None:
    seq = log.append(
        Kind.VOTE,
        agent=approval.agent,
        run=approval.run_id,
        approval=approval.id,
        actor=user.username,
        via=via,
        approve=approve,
        ballot=digest,
        policy=log.head.policy_version,
        payload={"note": note} if note else None,
    )
    Vote.objects.create(
        approval=approval,
        user_id=user.pk,
        username=user.username,
        approve=approve,
        digest=digest,
        note=note,
        at=log.now,
        seq=seq,
    )


def _release(log: Log, approval: Approval, user: User, note: str) -> None:
    approval.decided_at, approval.decided_by, approval.note = log.now, user.username, note
    approval.actions.filter(state=Action.State.WAITING).update(state=Action.State.QUEUED)
    move_approval(log, approval, Approval.State.APPROVED, actor=user.username)
