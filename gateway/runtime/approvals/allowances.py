"""Giving and revoking allowances. Giving one releases the waiting requests that it covers, if the giver saw them."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from django.contrib.auth.models import User

from gateway.audit.log import Log, locked_log, read_head
from gateway.audit.transactions import transact
from gateway.models import Action, Allowance, Approval, Run
from gateway.policy import history
from gateway.policy.compiled import Policy
from gateway.policy.controls.allowances import Terms, allowance_of, refusal
from gateway.policy.decide import would_cover
from gateway.policy.decisions import Call
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry import allowances as stored
from gateway.registry.in_force import policy_at
from gateway.runtime.state.approvals import queue_approved
from gateway.runtime.state.ballots import ballot, is_own_call
from gateway.runtime.state.runs import facts_of, locked_run

# A write may have each of them tried.
MOST_LIVE = 100


class Covered(NamedTuple):
    approval: Approval
    action: Action
    # The request's ballot.
    digest: str


class Given(NamedTuple):
    allowance: Allowance
    released: list[Approval]


def would_release(terms: Terms, user: User) -> list[Covered]:
    """Oldest first. It takes no lock, and changes nothing."""
    log = Log(read_head())
    return list(islice(_covered(log, _checked(log, terms, user)), terms.uses))


def give(terms: Terms, user: User, *, shown: Mapping[str, str], via: str) -> Given:
    """`shown` has the digest of each request that the person was told it would release, by the request's id."""

    def job(log: Log) -> Given:
        allowance = _checked(log, terms, user)
        if stored.live(log.now).filter(agent=terms.agent, person=terms.person, run=terms.run).count() >= MOST_LIVE:
            raise Refused(f"{terms.agent} has {MOST_LIVE} allowances already. Revoke one, or let a rule allow these.")
        seen = (each.approval for each in _covered(log, allowance) if shown.get(each.approval.id) == each.digest)
        released, row = list(islice(seen, terms.uses)), stored.store(log, allowance, via=via)
        for approval in released:
            queue_approved(log, approval, by=user.username, allowance=row.id)
        return Given(row, released)

    return transact(job, rehearsal=lambda _: would_release(terms, user))


def may_revoke(policy: Policy, user: User, row: Allowance) -> bool:
    """Revoking only makes calls ask, so everyone whom it concerns may."""
    groups = [policy.tools[name].spec.approvers for name in row.tools if name in policy.tools]
    concerned = {row.giver, row.person, *(name for group in groups for name in policy.members(group))}
    return user.is_active and (user.is_superuser or user.username in concerned)


def revoke(allowance_id: str, user: User, *, via: str) -> Allowance:
    with locked_log() as log:
        row = Allowance.objects.filter(id=allowance_id).first() if allowance_id.isprintable() else None
        if row is None:
            raise NotFound(f"There is no allowance with the id {allowance_id}. `govsite allowances list` has the ids.")
        if not may_revoke(policy_at(log.head), user, row):
            raise NotPermitted(f"Only an approver of its tools, its person or an admin can revoke {row.id}.")
        if not stored.has_ended(log, row):
            stored.end(log, row, f"{user.username} revoked it.", by=user.username, via=via)
    return row


def _checked(log: Log, terms: Terms, user: User) -> history.Allowance:
    policy = policy_at(log.head)
    if not user.is_active:
        raise NotPermitted(f"The account {user.username} is switched off.")
    if why := refusal(policy, terms, user.username):
        raise Refused(why)
    its_run = Run.objects.filter(id=terms.run, agent=terms.agent, person=terms.person, review=Run.Review.EACH)
    if terms.run and not (terms.run.isprintable() and its_run.exists()):
        whose = f"{terms.agent} in the name of {terms.person or 'nobody'}"
        raise Refused(f"{terms.run} is not a run of {whose}, or its writes are reviewed together.")
    return allowance_of(policy, terms, user.username, log.now)


def _covered(log: Log, allowance: history.Allowance) -> Iterator[Covered]:
    policy = policy_at(log.head)
    waiting = Action.objects.filter(
        state=Action.State.WAITING,
        tool__in=list(allowance.tools),
        preparing=False,
        approval__agent=allowance.agent,
        approval__state=Approval.State.WAITING,
        approval__plan=False,
        approval__expires_at__gt=log.now,
    )
    for action in waiting.select_related("approval"):
        approval = action.approval
        assert approval is not None
        call, run = Call(action.agent, action.tool, action.arguments), locked_run(log, action.run_id)
        covered = would_cover(policy, allowance, call, facts_of(log, policy, run))
        if covered and not is_own_call(policy, allowance.giver, approval):
            yield Covered(approval, action, ballot(approval, policy))
