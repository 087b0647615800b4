"""The past as the database holds it, for decisions."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from gateway.models import Action, Charge, Observation
from gateway.models.sealing import unseal
from gateway.policy.amounts import EXACT
from gateway.policy.compiled import Policy
from gateway.policy.contact import bundle_kind, message_of
from gateway.policy.history import Bundle, Earlier


class StoredHistory:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def latest(self, run: str, key: str) -> Earlier | None:
        row = Observation.objects.filter(run=run, key=key).first()
        if row is None:
            return None
        evidence = unseal(row.evidence) if row.evidence else None
        return Earlier(started_at=row.started_at, finished_at=row.finished_at, evidence=evidence)

    def used(self, account: str, since: datetime | None) -> Decimal:
        return EXACT.subtract(total_of(account), total_of(account, since) if since else 0)

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        needed = EXACT.add(total_of(account, since), amount)
        rows = Charge.objects.filter(account=account, at__gt=since).order_by("at", "id").values_list("at", "total")
        return next((at for at, total in rows.iterator(100) if Decimal(total) >= needed), None)

    def bundles(self, account: str) -> Sequence[Bundle]:
        messages: dict[str, list[Action]] = {}
        for action in Action.objects.filter(state=Action.State.BUNDLED, account=account):
            messages.setdefault(action.bundle, []).append(action)
        return [self._bundle(actions) for actions in messages.values()]

    def _bundle(self, actions: list[Action]) -> Bundle:
        first = actions[0]
        assert first.due_at is not None
        tool = self._policy.tools.get(first.tool)
        return Bundle(
            kind=bundle_kind(tool, first.arguments) if tool and tool.spec.contact else "",
            id=first.bundle,
            due=first.due_at,
            texts=tuple(message_of(action.arguments).text for action in actions),
        )


def last_charge(account: str, until: datetime | None = None) -> tuple[datetime, str] | None:
    rows = Charge.objects.filter(account=account)
    return (rows.filter(at__lte=until) if until else rows).order_by("at", "id").values_list("at", "total").last()


def total_of(account: str, until: datetime | None = None) -> Decimal:
    last = last_charge(account, until)
    return Decimal(last[1] if last else 0)
