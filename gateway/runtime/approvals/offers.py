"""The allowances that a waiting request offers. A form says only which was chosen, and it is worked out again here."""

from dataclasses import dataclass, replace

from django.conf import settings
from django.contrib.auth.models import User

from gateway.audit.log import Log, read_head
from gateway.audit.transactions import transact
from gateway.models import Approval
from gateway.policy import values
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Call
from gateway.policy.offers.proposing import Offer, offers_for
from gateway.refusals import Refused
from gateway.registry.in_force import policy_at
from gateway.runtime.approvals import allowances, votes
from gateway.runtime.approvals.batches import MOST_AT_ONCE
from gateway.runtime.state.runs import facts_of, locked_run


@dataclass(frozen=True, slots=True)
class Choice:
    offer: Offer
    # The waiting requests that it would release now, and the ballot of each by its id. Any more go on waiting.
    releases: list[Approval]
    ballots: dict[str, str]
    # Once it has been taken.
    allowance_id: str = ""

    @property
    def digest(self) -> str:
        """Of all that its giver is shown."""
        return values.digest([self.offer.terms.digest, self.offer.caution, self.ballots])


def offers_to(policy: Policy, username: str, approval: Approval) -> list[Choice]:
    """None if no allowance could answer the request, or if this person could give none. It takes no lock."""
    if approval.state != Approval.State.WAITING:
        return []
    user = User.objects.filter(username=username, is_active=True).first()
    return _choices(Log(read_head()), policy, user, approval) if user else []


def take(approval_id: str, user: User, *, digest: str, via: str) -> Choice:
    def job(log: Log) -> Choice:
        policy = policy_at(log.head)
        approval = votes.open_to(log, policy, user, approval_id)
        choice = next((each for each in _choices(log, policy, user, approval) if each.digest == digest), None)
        if choice is None:
            raise Refused(
                "That offer, or what it would release, has changed since you saw it. Look again, then decide."
            )
        given = allowances.give(choice.offer.terms, user, shown=choice.ballots, via=via)
        return replace(choice, releases=given.released, allowance_id=given.allowance.id)

    def rehearsal(log: Log) -> None:
        _choices(log, policy_at(log.head), user, Approval.objects.get(id=approval_id))

    return transact(job, rehearsal=rehearsal)


def _choices(log: Log, policy: Policy, user: User, approval: Approval) -> list[Choice]:
    if (action := approval.actions.first()) is None or approval.plan:
        return []
    facts = facts_of(log, policy, locked_run(log, approval.run_id))
    call, choices = Call(action.agent, action.tool, action.arguments), []
    for offer in offers_for(policy, call, facts, user.username, data_folder=str(settings.GOVSITE_HOME)):
        covered = allowances.would_release(offer.terms, user)
        if own := [each for each in covered if each.approval.id == approval.id]:
            shown = [*own, *(each for each in covered if each.approval.id != approval.id)][:MOST_AT_ONCE]
            ballots = {each.approval.id: each.digest for each in shown}
            choices.append(Choice(offer, [each.approval for each in covered if each.approval.id in ballots], ballots))
    return choices
