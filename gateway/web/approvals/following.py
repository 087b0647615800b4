"""Where "Next request" leads: on through the list that a request was opened from, in that list's order."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import HttpRequest, QueryDict
from django.urls import reverse

from gateway.models import Approval
from gateway.web.approvals.inbox_rows import by_run
from gateway.web.approvals.lists import Filters, list_query, waiting_list
from gateway.web.roles import Viewer


@dataclass(frozen=True, slots=True, kw_only=True)
class Following:
    list_address: str
    filtered: bool
    # Empty if no request comes after this one.
    address: str
    # How many others are in the list.
    others: int


def place_query(query: QueryDict) -> dict[str, str]:
    """What a request's pages hand on to each other, so that the reader keeps their place in the list."""
    rank = query.get("rank", "")
    return list_query(query) | ({"rank": rank} if rank.isdecimal() and len(rank) < 20 else {})


def address_of(request: HttpRequest, approval: Approval) -> str:
    return _with_query(reverse("approval", args=[approval.id]), place_query(request.GET))


def _with_query(path: str, query: dict[str, str]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def following(viewer: Viewer, approval: Approval, query: QueryDict) -> Following:
    """A run's rank is the entry of its earliest request. The link carries it, as votes take requests off the list."""
    listing = list_query(query)
    form = Filters(listing)
    waiting = waiting_list(viewer, listing.get("show"))
    runs = by_run((form.matching(waiting) if form.is_valid() else waiting.none()).exclude(pk=approval.pk))
    others = sum(map(len, runs.values()))
    own, seq = runs.pop(approval.run_id, {}), min(action.seq for action in approval.actions.all())
    rank = min(seq, int(place_query(query).get("rank", seq)), *own.values())
    later = [(each, listing | {"rank": str(rank)}) for each in own if own[each] > seq]
    later += [(next(iter(run)), listing) for run in runs.values() if min(run.values()) > rank]
    return Following(
        list_address=_with_query(reverse("approvals"), listing),
        filtered=form.has_changed(),
        address=next((_with_query(reverse("approval", args=[each]), place) for each, place in later), ""),
        others=others,
    )
