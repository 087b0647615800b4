"""People's votes. Being one of a request's approvers is all that counts: staff and superusers have no say."""

from django.contrib.auth.models import User
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log
from gateway.audit.transactions import transact
from gateway.models import Action, Approval, Vote
from gateway.policy.compiled import Policy
from gateway.policy.values import flaw
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import policy_at
from gateway.runtime.state.approvals import close_unapproved, expire_if_due, queue_approved
from gateway.runtime.state.approvers import in_words, is_approver, put_to, quorums_of
from gateway.runtime.state.ballots import ballot, has_quorum, is_own_call, listed_ballot

LONGEST_NOTE = 2000


def may_decide(policy: Policy, username: str, approval: Approval) -> bool:
    return any(is_approver(policy, username, action) for action in approval.actions.all())


def waiting_for(policy: Policy, username: str) -> QuerySet[Approval]:
    mine = Action.objects.filter(put_to(policy, username), state=Action.State.WAITING).values("approval")
    waiting = Approval.objects.filter(state=Approval.State.WAITING, expires_at__gt=timezone.now(), id__in=mine)
    voted = Vote.objects.filter(approval__in=waiting, username=username)
    voted = voted.prefetch_related(Prefetch("approval__actions", Action.objects.listed()))
    settled = [vote.approval_id for vote in voted if vote.digest == listed_ballot(vote.approval, policy)]
    consents = [key_id for key_id, key in policy.snapshot.keys.items() if key.person == username]
    theirs = waiting.filter(Q(run__person=username) | Q(run__key__in=consents)).select_related("run")
    theirs = theirs.prefetch_related(Prefetch("actions", Action.objects.listed()))
    own = [each.id for each in theirs if is_own_call(policy, username, each)]
    return waiting.exclude(id__in=settled + own)


def vote(approval_id: str, user: User, *, approve: bool, digest: str, note: str = "", via: str) -> Approval:
    """`digest` is the ballot that the person saw. One rejection closes the request, and may leave it empty."""
    check_note(note)

    def job(log: Log) -> Approval:
        policy = policy_at(log.head)
        approval = open_to(log, policy, user, approval_id)
        if approve and is_own_call(policy, user.username, approval):
            raise NotPermitted(f"This call was made in the name of {user.username}, so someone else must approve it.")
        if approve and approval.actions.filter(preparing=True).exists():
            raise Refused("The gateway is still reading what this would change. Try again in a moment.")
        if (approve or digest) and digest != ballot(approval, policy):
            raise Refused("The request has changed since you opened it. Read it again, then decide.")
        voted = approval.votes.filter(user_id=user.pk, approve=True, digest=digest).exists()
        if not (approve and voted):
            _record(log, approval, user, approve=approve, digest=ballot(approval, policy), note=note, via=via)
        if not approve:
            close_unapproved(log, approval, Approval.State.REJECTED, by=user.username, note=note)
        elif has_quorum(policy, approval):
            queue_approved(log, approval, by=user.username, note=note)
        elif voted:
            raise Refused("You have approved this already. It needs another person's approval too.")
        return approval

    return transact(job)


def vote_once(approval_id: str, user: User, *, approve: bool, digest: str, note: str = "", via: str) -> None:
    """For a form, which can be sent twice: it is no fault that this very vote already stands."""
    try:
        vote(approval_id, user, approve=approve, digest=digest, note=note, via=via)
    except Refused:
        same = Vote.objects.filter(approval=approval_id, user_id=user.pk, approve=approve, digest=digest).first()
        if same is None or note not in ("", same.note) or not _stands(same):
            raise


def _stands(cast: Vote) -> bool:
    approval = cast.approval
    if approval.state == Approval.State.APPROVED:
        # Sending can change the ballot, so the one that was approved is read from the last vote.
        return not approval.allowance and cast.digest == approval.votes.latest("seq").digest
    waiting = approval.state == Approval.State.WAITING and approval.expires_at > timezone.now()
    return not cast.approve or (waiting and cast.digest == ballot(approval))


def open_to(log: Log, policy: Policy, user: User, approval_id: str) -> Approval:
    """The approval, if it is waiting and this person has a say in it."""
    approval = Approval.objects.filter(id=approval_id).first() if approval_id.isprintable() else None
    if approval is None:
        raise NotFound(f"There is no approval with the id {approval_id}.")
    if not (user.is_active and may_decide(policy, user.username, approval)):
        approvers = in_words(quorums_of(policy, approval.actions.all()), "or")
        raise NotPermitted(f"Only {approvers} can decide this, and {user.username} is not one.")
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
