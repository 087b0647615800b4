"""Allowances as the database holds them.

Each entry about one has its id in `approval`, and the latest records the row's digest. So a row that was added, edited
or put back from outside grants nothing, and one that has ended has no digest that it could be given.
"""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db.models import F, Q, QuerySet

from gateway.audit.log import Kind, Log, read_head
from gateway.models import Action, Allowance, AuditEntry, Run, Worker
from gateway.models.approvals import Actions
from gateway.models.columns import new_id
from gateway.models.prepared import Select
from gateway.policy import history
from gateway.policy.compiled import Policy
from gateway.policy.controls.allowances import lapse
from gateway.policy.values import Json, JsonObject, digest
from gateway.registry.in_force import policy_at

State = Literal["active", "expired", "used up", "revoked", "ended", "edited"]

# Those with uses to count come last, so that they are spent only where no other covers the call.
_OPEN = Select(
    Allowance,
    "agent = %s AND expires_at > %s AND ended_at IS NULL AND person = %s AND run IN ('', %s) "
    # The clock has just been set back. The next renewal of a lease ends every allowance.
    "AND NOT EXISTS (SELECT 1 FROM gateway_worker WHERE alive_until > %s) "
    "AND (uses IS NULL OR used < uses) ORDER BY uses IS NOT NULL, given_at, id",
)


@dataclass(frozen=True, slots=True)
class OpenTo:
    """The allowances that a run's calls may use. Nothing is read until a decision asks."""

    log: Log
    policy: Policy
    run: Run

    def __iter__(self) -> Iterator[history.Allowance]:
        run, key = self.run, self.policy.snapshot.keys.get(self.run.key)
        # A plan is reviewed whole. And the name that a run began with may since have passed to someone else.
        if run.review == Run.Review.TOGETHER or (key and key.person != run.person):
            return
        for row in _OPEN(run.agent, self.log.now, run.person, run.id, Worker.furthest_lease(self.log.now)):
            if is_vouched_for(self.log, row):
                yield fact_of(row)


def fact_of(row: Allowance) -> history.Allowance:
    return history.Allowance(
        id=row.id,
        giver=row.giver,
        agent=row.agent,
        person=row.person,
        run=row.run,
        tools=row.tools,
        when=row.condition,
        sentence=row.sentence,
        labels=frozenset(row.labels),
        given_at=row.given_at,
        expires_at=row.expires_at,
        uses_left=None if row.uses is None else row.uses - row.used,
    )


def live(now: datetime) -> QuerySet[Allowance]:
    return Allowance.objects.filter(Q(uses=None) | Q(used__lt=F("uses")), ended_at=None, expires_at__gt=now)


def state_of(row: Allowance, now: datetime) -> State:
    """For showing."""
    if row.ended_at:
        return "revoked" if row.ended_by else "ended"
    if row.uses is not None and row.used >= row.uses:
        return "used up"
    if row.expires_at <= now:
        return "expired"
    return "active" if is_vouched_for(Log(read_head()), row) else "edited"


def uses_of(allowance_id: str) -> Actions:
    return Action.objects.filter(id__in=AuditEntry.objects.filter(approval=allowance_id).values("action"))


def is_vouched_for(log: Log, row: Allowance) -> bool:
    return _latest_entry(log, row).get("row") == _digest_of(row)


def has_ended(log: Log, row: Allowance) -> bool:
    """By the log, whatever the row says."""
    return _latest_entry(log, row).get("event") in ("revoked", "ended")


def store(log: Log, allowance: history.Allowance, *, via: str) -> Allowance:
    row = Allowance.objects.create(
        id=new_id("alw"),
        agent=allowance.agent,
        person=allowance.person,
        run=allowance.run,
        tools=dict(allowance.tools),
        labels=sorted(allowance.labels),
        condition=allowance.when,
        sentence=allowance.sentence,
        salt=secrets.token_hex(16),
        giver=allowance.giver,
        given_at=allowance.given_at,
        expires_at=allowance.expires_at,
        uses=allowance.uses_left,
    )
    terms = {"person": row.person, "tools": list(row.tools), "labels": row.labels or None, "uses": row.uses}
    terms |= {"until": f"{row.expires_at:%Y-%m-%dT%H:%M:%S.%fZ}", "policy": log.head.policy_version}
    words = {"when": row.condition, "sentence": row.sentence}
    _log(log, row, "given", actor=row.giver, via=via, row=_digest_of(row), payload=words, **terms)
    return row


def use(log: Log, allowance_id: str, action: Action) -> None:
    """In the transaction whose decision found it vouched for, and with a use left."""
    row = Allowance.objects.get(id=allowance_id)
    row.used += 1
    row.save(update_fields=["used"])
    about = {"run": action.run_id, "tool": action.tool, "action": action.id}
    _log(log, row, "used", giver=row.giver, used=row.used, row=_digest_of(row), **about)


def end(log: Log, row: Allowance, why: str, *, by: str = "", via: str = "") -> None:
    row.ended_at, row.ended_by, row.ended_why = log.now, by, why
    row.save(update_fields=["ended_at", "ended_by", "ended_why"])
    _log(log, row, "revoked" if by else "ended", actor=by, via=via, message="" if by else why)


def end_lapsed(log: Log) -> None:
    """As the policy changes, so that changing it back revives none."""
    if rows := list(live(log.now)):
        policy = policy_at(log.head)
        for row in rows:
            if why := lapse(policy, fact_of(row)) if is_vouched_for(log, row) else "It was edited from outside.":
                end(log, row, why)


def _log(log: Log, allowance: Allowance, event: str, **more: Json) -> None:
    fields: JsonObject = {"agent": allowance.agent, "run": allowance.run, "approval": allowance.id, "event": event}
    log.append(Kind.ALLOWANCE, **fields | more)


def _latest_entry(log: Log, row: Allowance) -> JsonObject:
    entry: JsonObject = json.loads(log.latest_line(approval=row.id) or "{}")
    return entry


def _digest_of(row: Allowance) -> str:
    values = (getattr(row, field.attname) for field in Allowance._meta.concrete_fields)
    return digest([value.timestamp() if isinstance(value, datetime) else value for value in values])
