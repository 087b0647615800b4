"""Budgets' running totals within one transaction. Each is read once, and its charges are written together."""

from datetime import datetime
from decimal import Decimal

from gateway import models
from gateway.audit.log import Log
from gateway.models.prepared import Columns, insert, stored_time
from gateway.policy.decisions import Charge
from gateway.policy.written.amounts import EXACT, format_amount

_LONGEST_SUBJECT = 200
_LAST = Columns(models.Charge, ("at", "total"), "account = %s ORDER BY at DESC, id DESC LIMIT 1")
_LAST_UNTIL = Columns(models.Charge, ("total",), "account = %s AND at <= %s ORDER BY at DESC, id DESC LIMIT 1")
_CHARGES = "gateway_charge (account, budget, subject, at, amount, total, seq)"


class Ledger:
    def __init__(self) -> None:
        self._last: dict[str, tuple[datetime | None, Decimal]] = {}
        self._until: dict[tuple[str, datetime], Decimal] = {}
        self._unwritten: list[tuple[str, str, str, object, str, str, int]] = []

    def total(self, account: str) -> Decimal:
        return self._latest(account)[1]

    def total_until(self, account: str, until: datetime) -> Decimal:
        """`until` is before the transaction began, so its own charges do not count."""
        if (account, until) not in self._until:
            self._until[account, until] = next((Decimal(total) for [total] in _LAST_UNTIL(account, until)), Decimal(0))
        return self._until[account, until]

    def add(self, charge: Charge, now: datetime, seq: int) -> None:
        last_at, total = self._latest(charge.account)
        # Totals must rise with time, even if one machine's clock is behind another's.
        at, total = max(last_at or now, now), EXACT.add(total, charge.amount)
        self._last[charge.account] = at, total
        amounts = format_amount(charge.amount), format_amount(total)
        subject = charge.subject[:_LONGEST_SUBJECT]
        self._unwritten.append((charge.account, charge.budget, subject, stored_time(at), *amounts, seq))

    def write(self) -> None:
        insert(_CHARGES, self._unwritten)
        self._unwritten = []

    def _latest(self, account: str) -> tuple[datetime | None, Decimal]:
        if account not in self._last:
            self._last[account] = next(((at, Decimal(total)) for at, total in _LAST(account)), (None, Decimal(0)))
        return self._last[account]


def ledger_of(log: Log) -> Ledger:
    """Ask again at each use: a savepoint replaces it."""
    return log.cached("ledger", Ledger, Ledger.write)
