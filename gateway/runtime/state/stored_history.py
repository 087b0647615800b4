"""The past as the database holds it, for decisions."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from gateway.audit.log import Log
from gateway.identity.principals import requester_of
from gateway.models import Action, Charge, Observation
from gateway.models.sealing import unseal
from gateway.policy.compiled import Policy
from gateway.policy.controls.contact import bundle_kind, message_of
from gateway.policy.history import Bundle, Earlier
from gateway.policy.written.amounts import EXACT
from gateway.runtime.state.ledger import Ledger, ledger_of


class StoredHistory:
    def __init__(self, policy: Policy, log: Log | None = None) -> None:
        """Inside a transaction that holds the log, it needs `log` to see that transaction's own charges."""
        self._policy = policy
        self._log = log

    def latest(self, run: str, key: str) -> Earlier | None:
        row = Observation.objects.filter(run=run, key=key).first()
        if row is None:
            return None
        evidence = unseal(row.evidence) if row.evidence else None
        return Earlier(started_at=row.started_at, finished_at=row.finished_at, evidence=evidence)

    def used(self, account: str, since: datetime | None) -> Decimal:
        ledger = self._ledger()
        return EXACT.subtract(ledger.total(account), ledger.total_until(account, since) if since else 0)

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        (ledger := self._ledger()).write()
        needed = EXACT.add(ledger.total_until(account, since), amount)
        rows = Charge.objects.filter(account=account, at__gt=since).order_by("at", "id").values_list("at", "total")
        return next((at for at, total in rows.iterator(100) if Decimal(total) >= needed), None)

    def bundles(self, account: str) -> Sequence[Bundle]:
        messages: dict[str, list[Action]] = {}
        for action in Action.objects.filter(state=Action.State.BUNDLED, account=account):
            messages.setdefault(action.bundle, []).append(action)
        return [self._bundle(actions) for actions in messages.values()]

    def _ledger(self) -> Ledger:
        return ledger_of(self._log) if self._log else Ledger()

    def _bundle(self, actions: list[Action]) -> Bundle:
        first = actions[0]
        assert first.due_at is not None
        tool = self._policy.tools.get(first.tool)
        sender = requester_of(self._policy, first.run) if tool and tool.personal else ""
        return Bundle(
            kind=bundle_kind(tool, first.arguments, sender) if tool and tool.spec.contact else "",
            id=first.bundle,
            due=first.due_at,
            texts=tuple(message_of(action.arguments).text for action in actions),
        )
