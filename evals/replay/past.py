"""The past as it would have been under the draft, held in memory, with what cannot be known of it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from evals.replay.masked import Trail
from gateway.policy.decisions import Charge, Facts, RunFacts
from gateway.policy.history import Bundle, Earlier
from gateway.policy.values import Json
from gateway.policy.written.amounts import EXACT


@dataclass(slots=True)
class Observation:
    earlier: Earlier
    # Why its result is not known, and the parts of a known result that are masked.
    doubt: str = ""
    masked: frozenset[Trail] = frozenset()


@dataclass(slots=True)
class PastRun:
    id: str
    tools: frozenset[str] | None = None
    staged: bool = False
    person: str = ""
    groups: Sequence[str] = ()
    labels: set[str] = field(default_factory=set)
    seen: dict[str, list[Json]] = field(default_factory=dict)
    # Why a name in `seen` may lack values.
    seen_doubts: dict[str, str] = field(default_factory=dict)
    observations: dict[str, Observation] = field(default_factory=dict)
    # For each precondition, when it last watched a call whose arguments are gone.
    unmatched: dict[str, datetime] = field(default_factory=dict)


class Past:
    """A `History`."""

    def __init__(self) -> None:
        self.runs: dict[str, PastRun] = {}
        self.waiting: dict[str, list[Bundle]] = defaultdict(list)
        # For each budget, when it last bore a cost that is not known. Interruptions have no name.
        self.uncosted: dict[str, datetime] = {}
        # What `latest` has found since `facts` was last called.
        self.consulted: list[Observation | None] = []
        self._accounts: dict[str, set[str]] = defaultdict(set)
        self._times: dict[str, list[datetime]] = defaultdict(list)
        self._totals: dict[str, list[Decimal]] = defaultdict(lambda: [Decimal(0)])

    def run(self, run_id: str) -> PastRun:
        return self.runs.get(run_id) or self.runs.setdefault(run_id, PastRun(run_id))

    def facts(self, run: PastRun, now: datetime) -> Facts:
        self.consulted = []
        own = RunFacts(
            id=run.id, person=run.person, groups=run.groups, labels=sorted(run.labels), seen=run.seen, tools=run.tools
        )
        return Facts(now=now, run=own, history=self)

    def charge(self, charges: Iterable[Charge], now: datetime) -> None:
        for each in charges:
            self._accounts[each.budget].add(each.account)
            times, totals = self._times[each.account], self._totals[each.account]
            times.append(max(times[-1], now) if times else now)
            totals.append(EXACT.add(totals[-1], each.amount))

    def recount(self, budget: str) -> None:
        self.uncosted.pop(budget, None)
        for account in self._accounts.pop(budget, ()):
            del self._times[account], self._totals[account]

    def latest(self, run: str, key: str) -> Earlier | None:
        self.consulted.append(found := self.run(run).observations.get(key))
        return found.earlier if found else None

    def used(self, account: str, since: datetime | None) -> Decimal:
        return EXACT.subtract(self._totals[account][-1], self._total(account, since) if since else 0)

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        times = self._times[account]
        index = bisect_left(self._totals[account], EXACT.add(self._total(account, since), amount), 1) - 1
        return times[index] if index < len(times) else None

    def bundles(self, account: str) -> Sequence[Bundle]:
        return self.waiting[account]

    def _total(self, account: str, until: datetime) -> Decimal:
        return self._totals[account][bisect_right(self._times[account], until)]
