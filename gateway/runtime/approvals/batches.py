"""One decision on several requests. Each gets a vote of its own, through `votes.vote`, in its run's order."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.contrib.auth.models import User
from django.utils import timezone

from gateway.audit.log import Log
from gateway.audit.transactions import transact
from gateway.models import Action, Approval
from gateway.refusals import Refused
from gateway.runtime.approvals import votes
from gateway.runtime.state.ballots import ballot

# The log's lock is held for all of them.
MOST_AT_ONCE = 25

_BEHIND = "You selected an earlier request of its run, which could not be approved. This one would have run without it."


@dataclass(slots=True)
class Voted:
    """By the requests' ids: those that have this person's vote, and why each of the others has not."""

    recorded: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


def vote_on_each(shown: Mapping[str, str], user: User, *, approve: bool, note: str = "", via: str) -> Voted:
    """`shown` has the ballot that the person saw of each request. Sending the same again changes nothing.

    It is one transaction, by which the worker knows to send a run's requests one after another.
    """
    if len(shown) > MOST_AT_ONCE:
        raise Refused(f"One vote can cover at most {MOST_AT_ONCE} requests. Select fewer.")
    votes.check_note(note)

    def job(_: Log) -> Voted:
        voted, stopped = Voted(), set()
        runs = dict(Action.objects.filter(approval__in=list(shown)).order_by("seq").values_list("approval", "run"))
        for approval_id in dict.fromkeys([*runs, *shown]):
            try:
                if (run := runs.get(approval_id)) and run in stopped:
                    raise Refused(_BEHIND)
                votes.vote_once(approval_id, user, approve=approve, digest=shown[approval_id], note=note, via=via)
            except Refused as refusal:
                voted.refused[approval_id] = str(refusal)
                if approve and not Approval.objects.filter(id=approval_id, state=Approval.State.APPROVED).exists():
                    stopped.add(run)
            else:
                voted.recorded.append(approval_id)
        return voted

    return transact(job, rehearsal=lambda _: [ballot(each) for each in Approval.objects.filter(id__in=list(shown))])


def waiting_in(run_ids: Collection[str]) -> dict[str, list[str]]:
    """Each run's waiting requests, in the order in which it made them."""
    actions = Action.objects.filter(
        state=Action.State.WAITING, run__in=list(run_ids), approval__expires_at__gt=timezone.now()
    )
    waiting = defaultdict(list)
    for approval_id, run_id in dict(actions.order_by("seq").values_list("approval", "run")).items():
        waiting[run_id].append(approval_id)
    return waiting


def waiting_before(approval: Approval) -> list[str]:
    """The requests that approving this one would pass over."""
    waiting = waiting_in([approval.run_id])[approval.run_id]
    return waiting[: waiting.index(approval.id)] if approval.id in waiting else []
