"""The allowances that a request's page offers, each with the other requests that it would release."""

from dataclasses import dataclass

from django.contrib.auth.models import User

from gateway.models import Action, Approval
from gateway.policy.written.durations import format_duration
from gateway.refusals import Refused
from gateway.runtime.approvals import batches, offers
from gateway.web.approvals.glances import Glance, glance_at
from gateway.web.roles import Viewer


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownOffer:
    choice: offers.Choice
    lasts: str
    others: list[tuple[Action, Glance]]
    # Whether something that it releases would run while an earlier request of its run still waits.
    passes_over: bool


def offered(viewer: Viewer, approval: Approval) -> list[ShownOffer]:
    return [_shown(viewer, approval, each) for each in offers.offers_to(viewer.policy, viewer.user.username, approval)]


def take_once(approval: Approval, user: User, *, digest: str, note: str) -> None:
    """A form can be sent twice: it is no fault that this person's allowance has released the request already."""
    if note.strip():
        raise Refused("An allowance takes no note to the agent. Clear the note, or choose Approve.")
    try:
        offers.take(approval.id, user, digest=digest, via="web")
    except Refused:
        if not Approval.objects.filter(id=approval.id, decided_by=user.username).exclude(allowance="").exists():
            raise


def _shown(viewer: Viewer, approval: Approval, choice: offers.Choice) -> ShownOffer:
    others = [each.id for each in choice.releases if each.id != approval.id]
    # Read whole, since taking the offer approves them, and a long argument would hide those after it.
    actions = Action.objects.filter(approval__in=others)
    waiting = batches.waiting_in({each.run_id for each in choice.releases}).values()
    released = [[each in choice.ballots for each in run] for run in waiting]
    return ShownOffer(
        choice=choice,
        lasts=format_duration(choice.offer.terms.seconds),
        others=[(action, glance_at(viewer.policy, action, mine=True)) for action in actions],
        passes_over=any(run != sorted(run, reverse=True) for run in released),
    )
