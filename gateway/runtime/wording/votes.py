"""Which votes were about an earlier version of their request, and how a vote is said."""

from collections.abc import Collection, Sequence

from gateway.audit.log import Kind
from gateway.models import AuditEntry, Vote
from gateway.runtime.wording.words import Tone, Wording, worded


def lapsed(votes: Sequence[Vote], ballot: str = "") -> set[int]:
    """The ids of those, among all of a request's votes. Give the `ballot` of one that waits.

    A closed request's ballot cannot be worked out again, since it covers the policy and the arguments, which can be
    changed and erased. So this goes by the last vote, and by when the log says that the present round began.
    """
    if not votes:
        return set()
    if ballot:
        return {vote.id for vote in votes if vote.digest != ballot}
    began = _round_began(votes[-1])
    return {vote.id for vote in votes if vote.seq < began or vote.digest != votes[-1].digest}


def of_vote(vote: Vote, *, has_lapsed: bool, counted: Collection[str] | None = None) -> Wording:
    """`counted` has the voters in its tallies, while the request waits."""
    word = "approved" if vote.approve else "rejected"
    if has_lapsed:
        withheld = "The note is not passed on to the agent." if vote.note else ""
        return worded(
            "lapsed", f"Lapsed: they {word} it, and the request has changed since.", withheld, tone=Tone.NEUTRAL
        )
    if vote.approve and counted is not None and vote.username not in counted:
        return worded("not_counted", "They approved it, but their vote no longer counts towards a quorum.")
    return worded(word)


def _round_began(vote: Vote) -> int:
    """The entry by which its request was last asked again with earlier votes lapsing, or 0."""
    if (present := vote.approval.round) == 1:
        return 0
    asked = AuditEntry.objects.filter(approval=vote.approval_id, kind=Kind.APPROVAL).order_by("seq")
    return next((entry.seq for entry in asked if _round_in(entry) == present), 0)


def _round_in(entry: AuditEntry) -> object:
    try:
        return entry.fields.get("round")
    except (ValueError, RecursionError, AttributeError):
        # A damaged line is for the verifier to report, and must not keep a request from being read.
        return None
