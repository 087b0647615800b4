"""The run that a call belongs to. The key decides it, so an agent cannot shed what its run has seen."""

from datetime import datetime, timedelta
from functools import partial

from django.db.models import Q

from gateway.audit.log import Kind, Log
from gateway.costs.ahead import drawn_once
from gateway.identity.principals import Principal, requester_of
from gateway.models import Action, Consent, Key, Run
from gateway.models.columns import new_id
from gateway.models.prepared import Select, execute, stored_time
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Facts, RunFacts
from gateway.policy.values import Json
from gateway.registry.allowances import OpenTo
from gateway.registry.servers.personal import grant_for_call
from gateway.runtime.state.remembered import seen_in
from gateway.runtime.state.stored_history import StoredHistory

# The time of the last call is stored only this exactly, so that a busy run is not written for every call.
_IDLENESS_GRAIN = timedelta(seconds=1)
_NOTE_CALL = "UPDATE gateway_run SET last_call_at = %s WHERE id = %s"
_RUN = Select(Run, "id = %s")
_STANDING = Select(Run, '"key" = %s AND standing AND ended_at IS NULL')


def locked_run(log: Log, run_id: str) -> Run:
    """The one copy of a run that this transaction reads and changes."""
    return log.cached(("run", run_id), lambda: _RUN(run_id)[0])


def change_run(run: Run, **columns: object) -> None:
    for name, value in columns.items():
        setattr(run, name, value)
    run.save(update_fields=list(columns))


def move_run(log: Log, run: Run, state: Run.State, detail: str = "", **more: Json) -> None:
    change_run(run, state=state, detail=detail, ended_at=run.ended_at or log.now)
    log.append(Kind.RUN, agent=run.agent, run=run.id, state=state, **more)


def run_of(log: Log, policy: Policy, principal: Principal) -> Run:
    run = locked_run(log, principal.run) if principal.run else _standing_run(log, policy, principal)
    if (person := requester_of(policy, run)) != run.person:
        # They were renamed. The log would otherwise put their calls down to the next holder of the old name.
        change_run(run, person=person)
    if run.last_call_at is None or log.now - run.last_call_at >= _IDLENESS_GRAIN:
        run.last_call_at = log.now
        execute(_NOTE_CALL, (stored_time(log.now), run.id))
    return run


def _standing_run(log: Log, policy: Policy, principal: Principal) -> Run:
    """The key's open one, begun now if it has none."""
    standing = log.cached(("standing", principal.key), lambda: _open_runs(log, principal))
    if standing and not standing[-1].ended_at and _idle_too_long(log, policy, standing[-1]):
        move_run(log, standing[-1], Run.State.COMPLETED, "It was idle for longer than the agent's reset_after.")
    if not standing or standing[-1].ended_at:
        standing.append(_begin(log, policy, principal))
    return standing[-1]


def facts_of(log: Log, policy: Policy, run: Run, arrived: datetime | None = None) -> Facts:
    history, allowances = StoredHistory(policy, log), OpenTo(log, policy, run)
    own = run_facts(run, policy)
    grant_at = partial(grant_for_call, policy.snapshot, run.key, own.person)
    return Facts(now=log.now, run=own, history=history, arrived=arrived, allowances=allowances, grant_at=grant_at)


def run_facts(run: Run, policy: Policy | None = None) -> RunFacts:
    person = requester_of(policy, run) if policy else run.person
    tools = None if run.tools is None else frozenset(run.tools)
    return RunFacts(id=run.id, person=person, labels=run.labels, seen=seen_in(run), tools=tools)


def _open_runs(log: Log, principal: Principal) -> list[Run]:
    return [_cached(log, row) for row in _STANDING(principal.key)]


def _cached(log: Log, row: Run) -> Run:
    return log.cached(("run", row.id), lambda: row)


def _begin(log: Log, policy: Policy, principal: Principal) -> Run:
    followed = _followed_runs(log, policy, principal)
    run = Run.objects.create(
        id=drawn_once(("run", principal.key), partial(new_id, "run")),
        agent=principal.agent,
        standing=True,
        key=principal.key,
        person=principal.person,
        labels=sorted({label for earlier in followed for label in earlier.labels}),
        started_at=log.now,
        last_call_at=log.now,
    )
    if follows := [earlier.id for earlier in followed]:
        labels = run.labels or None
        log.append(Kind.RUN, agent=run.agent, key=run.key, run=run.id, state=run.state, follows=follows, labels=labels)
    return _cached(log, run)


def _followed_runs(log: Log, policy: Policy, principal: Principal) -> list[Run]:
    """An agent still holds what it has read when it gets another key, so that key's first run is marked alike."""
    replaced = policy.snapshot.keys[principal.key].replaces
    if not (replaced or principal.person) or Run.objects.filter(key=principal.key).exists():
        return []
    if principal.person:
        # A client can register anew, or have its consent revoked, and its person then sees a routine login.
        keys = Consent.objects.filter(user__username=principal.person).values("key")
        theirs = Q(person=principal.person) | Q(key__in=keys)
        rows = Run.objects.filter(theirs, agent=principal.agent, standing=True, ended_at=None)
    else:
        rows = Run.objects.filter(key=_last_used(replaced), standing=True, ended_at=None)
    return [run for run in (_cached(log, row) for row in rows) if not _idle_too_long(log, policy, run)]


def _last_used(key_id: str) -> str:
    """A rotated key that was never used has no run, and hands on what it was to inherit."""
    passed = set()
    while key_id and key_id not in passed and not Run.objects.filter(key=key_id).exists():
        passed.add(key_id)
        key_id = Key.objects.filter(id=key_id).values_list("replaces", flat=True).first() or ""
    return key_id


def _idle_too_long(log: Log, policy: Policy, run: Run) -> bool:
    agent = policy.agents.get(run.agent)
    if agent is None or agent.reset_after is None or run.last_call_at is None:
        return False
    if log.now - run.last_call_at < timedelta(seconds=agent.reset_after) + _IDLENESS_GRAIN:
        return False
    return not run.actions.filter(state__in=Action.OPEN).exists()
