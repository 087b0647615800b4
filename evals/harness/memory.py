"""The sandbox's database: in memory, on one thread, and put back as it was for each case."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import TypeVar

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection

from evals.cases.format import People
from evals.harness.clock import Clock
from gateway.audit.log import Log, locked_log
from gateway.audit.policy_versions import append_version
from gateway.identity.keys import key_digest
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.recounts import with_recounts
from gateway.policy.written.specs import REQUESTER, KeySpec, RuleSpec, Snapshot, ToolSpec
from gateway.registry import in_force
from gateway.registry.allowances import end_lapsed

T = TypeVar("T")

_LEAST_MEMBERS = 9
_MOST_MEMBERS = 100
_thread = ThreadPoolExecutor(1, thread_name_prefix="govsite-memory")


class MemoryStore:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # How long the next write waits for the log's lock.
        self.stall = 0.0

    def write(self, job: Callable[[Log], T]) -> "asyncio.Future[T]":
        def commit() -> T:
            self._clock.advance(self.stall)
            self.stall = 0
            with locked_log() as log:
                return job(log)

        return asyncio.get_running_loop().run_in_executor(_thread, commit)

    async def read(self, query: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(_thread, query)

    async def change(self, work: Callable[[], T]) -> T:
        return await self.read(work)

    async def close(self) -> None:
        """The database lasts as long as its process."""


def reset(snapshot: Snapshot, people: People | None = None) -> None:
    """An installation where nothing has happened but this policy."""

    def restore() -> None:
        empty = _empty()
        connection.connection.deserialize(empty)
        with locked_log() as log:
            install(log, snapshot, people)

    _thread.submit(restore).result()


def install(log: Log, snapshot: Snapshot, people: People | None = None) -> None:
    """Put a snapshot in force, with a key for each new agent and people for each group. It has no rows."""
    last = in_force.version_at(log.head)
    earlier = in_force.policy_at(log.head).snapshot if last.number else Snapshot()
    groups = _groups(snapshot, people or {})
    # A change of policy neither ends a pause nor brings a revoked key back.
    hosted = snapshot.model_copy(update={"groups": groups, "secrets": {}, "pauses": earlier.pauses})
    hosted = with_recounts(earlier, hosted, last.number + 1)
    gone = dict.fromkeys(key_id for key_id, key in last.keys.items() if key.agent not in snapshot.agents)
    new = {f"key_{agent}"[:64]: _key(agent) for agent in snapshot.agents if agent not in earlier.agents}
    # A pause, like any governed change, drops the members who have no account.
    User.objects.bulk_create([_account(name) for each in groups.values() for name in each], ignore_conflicts=True)
    append_version(log, last, hosted, gone | new, actor="eval")
    if last.number:
        end_lapsed(log)


def _groups(snapshot: Snapshot, people: People) -> dict[str, tuple[str, ...]]:
    """Each group that uses an agent or approves has numbered members, enough for any quorum."""
    askers: list[ToolSpec | RuleSpec] = [*snapshot.tools.values(), *snapshot.rules.values()]
    size = min(max([_LEAST_MEMBERS, *(each.quorum or 1 for each in askers)]), _MOST_MEMBERS)
    named = approver_groups(snapshot).union(*(agent.used_by for agent in snapshot.agents.values())) - {REQUESTER}
    groups = {group: tuple(member(group, n + 1) for n in range(size)) for group in sorted(named)}
    for name, theirs in people.items():
        groups |= {group: (*groups.get(group, ()), name) for group in theirs}
    return groups


def forget_policies() -> None:
    """The next case compiles its policy afresh."""
    in_force.forget()


def member(group: str, number: int) -> str:
    return f"{group}-{number}"


def person(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    [user] = User.objects.bulk_create([_account(name)])
    return user


def _account(name: str) -> User:
    """A superuser, so that every case also shows that this alone lets nobody decide."""
    return User(username=name, is_staff=True, is_superuser=True)


def secret_of(agent: str) -> str:
    return f"eval_{agent}"


@lru_cache(maxsize=1024)
def _key(agent: str) -> KeySpec:
    return KeySpec(agent=agent, digest=key_digest(secret_of(agent)))


@cache
def _empty() -> bytes:
    call_command("migrate", verbosity=0, skip_checks=True)
    image: bytes = connection.connection.serialize()
    return image
