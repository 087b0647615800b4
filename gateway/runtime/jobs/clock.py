"""Mending what is dated in the future, after the clock has been set back.

Nothing shows which reading was the wrong one, so each step here is safe either way.
"""

import math
from datetime import datetime, timedelta
from time import monotonic

from django.db.models import Exists, OuterRef, Q

from gateway.audit.log import Log, read_head
from gateway.models import Action, Approval, AuditEntry, Charge, Run
from gateway.policy.compiled import Policy
from gateway.policy.history import CLOCK_SKEW
from gateway.registry import allowances
from gateway.registry.in_force import policy_at
from gateway.runtime.state.approvals import expiry_of

_SET_BACK = "The clock was set back, so it could have lasted longer than it was given for."


class Stopwatch:
    """How long ago the log had which entries, by a clock that nobody can set.

    Dates cannot say: a clock that is put forward part of the way looks just like time that has passed.
    """

    def __init__(self) -> None:
        # By the end of each minute, an entry that the log had by then.
        self._seqs: dict[int, int] = {}

    def note(self, seq: int, *, keep: float) -> None:
        """Nobody will ask about more than `keep` seconds ago."""
        self._seqs[math.ceil(monotonic() / 60) * 60] = seq
        for end in self._ends_before(keep)[:-1]:
            del self._seqs[end]

    def seq_ago(self, seconds: float) -> int:
        """The last entry that is known to be at least that old, or 0."""
        return self._seqs[ends[-1]] if (ends := self._ends_before(seconds)) else 0

    def _ends_before(self, seconds: float) -> list[int]:
        then = monotonic() - seconds
        return [end for end in self._seqs if end <= then]


def stepped_back(log: Log) -> None:
    """Since a lease was last renewed. The log may not show it, and an allowance that had run out would be revived."""
    for allowance in allowances.live(log.now):
        allowances.end(log, allowance, _SET_BACK)


def mend(log: Log, stopwatch: Stopwatch) -> None:
    horizon = log.now + CLOCK_SKEW
    if (furthest := AuditEntry.objects.filter(at__gt=horizon).order_by("-at").values_list("seq").first()) is None:
        return
    log.let_go()
    given_before = Exists(AuditEntry.objects.filter(approval=OuterRef("id"), seq__lte=furthest[0]))
    for allowance in allowances.live(log.now).filter(given_before | Q(given_at__gt=horizon)):
        allowances.end(log, allowance, _SET_BACK)
    Run.objects.filter(started_at__gt=horizon, ended_at=None, key_expires_at__gt=log.now).update(key_expires_at=log.now)
    bundled = Action.objects.filter(state=Action.State.BUNDLED, due_at__gt=log.now)
    bundled.filter(bundle__in=bundled.filter(created_at__gt=horizon).values("bundle")).update(due_at=log.now)
    policy = policy_at(log.head)
    _shorten_requests(log, policy, horizon)
    windows = _windows(policy)
    charged = Charge.objects.filter(budget__in=windows, at__gt=horizon).values_list("budget", flat=True).distinct()
    # As stored, since this transaction's entries may be rolled back and their numbers given out again.
    stopwatch.note(read_head().seq, keep=max(windows.values(), default=0))
    for budget in list(charged):
        if last_seq := stopwatch.seq_ago(windows[budget]):
            _slide(budget, last_seq, log.now - timedelta(seconds=windows[budget]), horizon)


def _shorten_requests(log: Log, policy: Policy, horizon: datetime) -> None:
    """Each gets its tools' time from now, once."""
    awaited = Action.objects.filter(state__in=(Action.State.WAITING, Action.State.QUEUED)).values("approval")
    dated_ahead = Exists(AuditEntry.objects.filter(approval=OuterRef("id"), at__gt=horizon))
    for approval in Approval.objects.filter(dated_ahead, id__in=awaited):
        if approval.expires_at > (latest := expiry_of(log, policy, approval.actions.only("tool", "approval"))):
            Approval.objects.filter(id=approval.id).update(expires_at=latest)


def _windows(policy: Policy) -> dict[str, float]:
    """By budget. People's interruptions have no name, and count for the longest window of any tool."""
    windows: dict[str, float] = {name: spec.window for name, spec in policy.snapshot.budgets.items() if spec.window}
    if contacts := [spec.contact.window for spec in policy.snapshot.tools.values() if spec.contact]:
        windows[""] = max(contacts)
    return windows


def _slide(budget: str, last_seq: int, since: datetime, horizon: datetime) -> None:
    """The charges up to `last_seq` are a whole window old, whatever their dates.

    Until then a charge keeps its date. Dated now, it would be lost if the clock were put forward again.
    """
    accounts = Charge.objects.filter(budget=budget, at__gt=horizon).values("account")
    Charge.objects.filter(account__in=accounts, at__gt=since, seq__lte=last_seq).update(at=since)
