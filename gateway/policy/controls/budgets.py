"""Budgets that deplete. Waiting reserves nothing, and nothing sent is refunded."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from gateway.costs.ahead import grows_with
from gateway.policy.cel.expressions import Bindings, Expression
from gateway.policy.controls.names import plain
from gateway.policy.decisions import Charge, Deny, Facts, Question, Reason
from gateway.policy.values import Json, digest, dump
from gateway.policy.written.amounts import EXACT, amount_of, format_amount
from gateway.policy.written.durations import format_duration
from gateway.policy.written.specs import BudgetSpec


class Budget:
    def __init__(self, name: str, spec: BudgetSpec, recount: int = 0) -> None:
        self.name, self.spec, self._recount = name, spec, recount
        self._per = Expression(spec.per) if spec.per_expression else None
        self._cost = Expression(spec.cost)
        self._enforced = Expression(spec.enforce_when, condition=True)
        self.reads_arguments = any(
            each and "args" in each.variables for each in (self._per, self._cost, self._enforced)
        )

    def charge(self, agent: str, bindings: Bindings, facts: Facts) -> Charge | Deny:
        cost = self._cost.value(bindings)
        try:
            amount = amount_of(cost)
        except ValueError as error:
            return Deny(Reason.INVALID_COST, f"The call's cost, {self.spec.cost}, is refused: {error}.", self.name)
        if self._per:
            subject = _subject(self._per.value(bindings))
        else:
            subject = {"agent": agent, "run": facts.run.id, "person": facts.run.person}[self.spec.per]
        # An expression can make a subject of any size.
        account = (account_of if self._per else _known_account)(self.name, subject, self._recount)
        return Charge(account=account, budget=self.name, subject=subject, amount=amount)

    def left(self, account: str, facts: Facts) -> Decimal:
        since = facts.now - timedelta(seconds=self.spec.window) if self.spec.window else None
        return EXACT.subtract(self.spec.limit, facts.history.used(account, since))

    def overdrawn(self, charge: Charge, bindings: Bindings, facts: Facts) -> Deny | Question | None:
        left = self.left(charge.account, facts)
        if not self._enforced.holds(bindings) or charge.amount <= left:
            return None
        period = f" in {format_duration(self.spec.window)}" if self.spec.window else ""
        limit = f"The budget {self.name} allows {format_amount(self.spec.limit)}{period}"
        if self.spec.over == "ask":
            return Question(Reason.OVER_BUDGET, f"{limit}, and this would go over it.", self.name)
        room = None
        if self.spec.window and charge.amount <= self.spec.limit:
            window = timedelta(seconds=self.spec.window)
            room = room_again(facts, charge.account, window, EXACT.subtract(charge.amount, left))
        when = f"There is room for it at {room:%Y-%m-%dT%H:%M:%SZ}" if room else "Waiting will not make room for it"
        return Deny(
            Reason.OVER_BUDGET, f"{limit}, and {format_amount(max(left, Decimal(0)))} is left. {when}.", self.name
        )


def account_of(budget: str, subject: str, recount: int = 0) -> str:
    """`recount` is the policy version at which the budget last counted afresh, if it ever did."""
    return digest([budget, subject, recount] if recount else [budget, subject])


_known_account = lru_cache(maxsize=1024)(account_of)


def room_again(facts: Facts, account: str, window: timedelta, excess: Decimal) -> datetime | None:
    """The first whole second at which `excess` has slid out of the window."""
    charged = facts.history.reached(account, facts.now - window, excess)
    # One that is dated in the future was made by now, and slides out as such.
    return charged and (min(charged, facts.now) + window + timedelta(microseconds=999_999)).replace(microsecond=0)


@grows_with(0)
def _subject(value: Json) -> str:
    if isinstance(value, list):
        return dump(sorted({_subject(item) for item in value}))
    if isinstance(value, dict):
        return dump(sorted([key, _subject(item)] for key, item in value.items()))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return plain(value) if isinstance(value, str) else dump(value)
