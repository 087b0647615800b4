"""Limits on how much an agent may send, counted across all processes."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from gateway.audit.log import Log
from gateway.models import Approval, CallRate
from gateway.models.prepared import Columns, execute, stored_time
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Deny, Reason

_MINUTE = timedelta(minutes=1)
_RATE = Columns(CallRate, ("since", "calls"), "agent = %s")
_SAVE = (
    "INSERT INTO gateway_callrate (agent, since, calls) VALUES (%s, %s, %s) "
    "ON CONFLICT (agent) DO UPDATE SET since = excluded.since, calls = excluded.calls"
)


@dataclass(slots=True)
class _Rate:
    agent: str
    since: datetime
    calls: int


def count_call(log: Log, policy: Policy, agent: str) -> Deny | None:
    credential = policy.agents.get(agent)
    own_limit = credential and credential.calls_per_minute
    limit = own_limit or settings.GOVSITE_CALLS_PER_MINUTE
    rate = log.cached(("rate", agent), lambda: _load(log, agent), _save)
    if not rate.since <= log.now < rate.since + _MINUTE:
        rate.since, rate.calls = log.now, 0
    if rate.calls >= limit:
        setting = "the agent's calls_per_minute" if own_limit else "GOVSITE_CALLS_PER_MINUTE"
        wait = math.ceil((rate.since + _MINUTE - log.now).total_seconds())
        return Deny(Reason.RATE_LIMITED, f"The limit is {limit} calls a minute ({setting}). Try again in {wait} s.")
    rate.calls += 1
    return None


def too_many_waiting(log: Log, agent: str) -> Deny | None:
    limit = settings.GOVSITE_MAX_WAITING
    if Approval.objects.filter(agent=agent, state=Approval.State.WAITING, expires_at__gt=log.now).count() < limit:
        return None
    message = f"You have {limit} requests waiting (GOVSITE_MAX_WAITING). Wait for those, or withdraw some."
    return Deny(Reason.TOO_MANY_WAITING, message)


def _load(log: Log, agent: str) -> _Rate:
    return next((_Rate(agent, *row) for row in _RATE(agent)), None) or _Rate(agent, log.now, 0)


def _save(rate: _Rate) -> None:
    execute(_SAVE, (rate.agent, stored_time(rate.since), rate.calls))
