"""How much of each budget is used, for showing. Decisions ask `StoredHistory`, one account at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db.models import OuterRef, Subquery

from gateway.models import Charge, PolicyVersion
from gateway.policy.controls.budgets import account_of
from gateway.policy.written.amounts import EXACT

# Subjects are found among a budget's latest charges, so that the cost of looking does not grow with its past.
MOST_CHARGES = 2000
MOST_SUBJECTS = 200


@dataclass(frozen=True, kw_only=True)
class Usage:
    by_subject: list[tuple[str, Decimal]]
    # False if subjects that were charged longer ago may be missing.
    complete: bool


def usage_of(budget: str, since: datetime | None, *, also: Iterable[str] = (), recount: int = 0) -> Usage:
    """The empty name stands for people's interruptions. Subjects in `also` are found however old their charges are."""
    charges = Charge.objects.filter(budget=budget)
    recent = (charges.filter(at__gt=since) if since else charges).order_by("-at")
    began = PolicyVersion.objects.values_list("seq", flat=True).get(version=recount) if recount else 0
    latest = recent.values_list("account", "id", "seq")[:MOST_CHARGES]
    rows = [(account, charge_id) for account, charge_id, seq in latest if seq > began]
    found = dict(rows)
    ids = dict(list(found.items())[:MOST_SUBJECTS])
    complete = len(rows) < MOST_CHARGES and len(found) <= MOST_SUBJECTS
    if not complete:
        for account in {account_of(budget, subject, recount) for subject in also} - ids.keys():
            ids.update(Charge.objects.filter(account=account).values_list("account", "id")[:1])
    return Usage(by_subject=_used(ids.values(), since), complete=complete)


def _used(charge_ids: Iterable[int], since: datetime | None) -> list[tuple[str, Decimal]]:
    """The use of each charge's account, the largest first."""
    totals = Charge.objects.filter(account=OuterRef("account")).order_by("-at", "-id").values("total")
    earlier = totals.filter(at__lte=since) if since else totals.none()
    rows = Charge.objects.filter(id__in=list(charge_ids)).values_list(
        "subject", Subquery(totals[:1]), Subquery(earlier[:1])
    )
    used = [(subject, EXACT.subtract(Decimal(total), Decimal(before or 0))) for subject, total, before in rows]
    return sorted(sorted(used), key=lambda each: each[1], reverse=True)
