"""What each serving process does unasked: it sends what is due, expires requests and recovers lost work."""

import asyncio
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import Q, QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log, read_head
from gateway.audit.tail import Event
from gateway.audit.writer import LogUnavailable, Store
from gateway.costs.aside import working_for
from gateway.models import Action
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import rerouting
from gateway.runtime.jobs import clock, leases, recovery
from gateway.runtime.sending import queues, reported, targets, writes
from gateway.runtime.sending.pending import Next, PendingSend
from gateway.runtime.sending.sender import Sender
from gateway.runtime.state.approvals import expire_if_due, overdue

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
MOST_AT_ONCE = 64
_EXPIRIES_AT_ONCE = 100
# A claim that takes longer has costly work to do, and other agents' actions go first.
_CLAIM_SECONDS = 0.1


class Worker:
    def __init__(self, store: Store, sender: Sender, runs: Collection[str] | None = None) -> None:
        """A process that is not a server may lack some servers' secrets, so it sends only for its own `runs`."""
        self._runs = runs
        self._store = store
        self._sender = sender
        self._woken = asyncio.Event()
        self._sending: set[asyncio.Task[None]] = set()
        # The agents for which an action is being claimed.
        self._claiming: frozenset[str] = frozenset()
        # The policy version that waiting requests were last held against.
        self._routed_by = 0
        self._stopwatch = clock.Stopwatch()

    def notice(self, events: list[Event]) -> None:
        kinds = (Kind.ACTION, Kind.RUN, Kind.POLICY)
        if any((event.approval and event.changes_a_request) or event.kind in kinds for event in events):
            self._woken.set()

    async def work(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self.start_what_is_due()
            except LogUnavailable:
                pass
            except Exception:
                logger.exception("The worker failed, and will try again")
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._woken.wait()

    async def take_lease(self) -> None:
        if await self._store.write(leases.all_silent):
            await asyncio.sleep(settings.GOVSITE_LEASE_SECONDS * leases.SURVIVORS_FIRST)
        await self.renew_lease()

    async def keep_lease(self) -> None:
        pause = leases.RENEW_AFTER
        while True:
            await asyncio.sleep(settings.GOVSITE_LEASE_SECONDS * pause)
            pause = leases.RETRY_AFTER
            with suppress(LogUnavailable):
                await self.renew_lease()
                pause = leases.RENEW_AFTER

    async def renew_lease(self) -> None:
        await self._store.write(self._renew)

    def _renew(self, log: Log) -> None:
        leases.renew_lease(log, self._sender.worker)
        try:
            with log.savepoint():
                clock.mend(log, self._stopwatch)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            # A live process must not lose its lease over it.
            logger.exception("What is dated in the future could not be mended")

    async def start_what_is_due(self) -> None:
        """It looks before it takes the log's lock, so an idle gateway writes nothing but its lease."""
        if await self._store.read(self._needs_sweeping):
            await self._store.write(self._sweep)
        if await self._store.read(self._needs_rerouting):
            await self._store.write(rerouting.reroute)
        while len(self._sending) < MOST_AT_ONCE and (agent := await self._store.read(self._next_agent)):
            self._claiming |= {agent}
            claimed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            task = self._sender.spawn(self._take_next(agent, claimed))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
            await asyncio.wait([claimed], timeout=_CLAIM_SECONDS)
            if claimed.done():
                claimed.result()
            else:
                claimed.add_done_callback(self._claimed_late)

    def _claimed_late(self, claimed: asyncio.Future[None]) -> None:
        if (error := claimed.exception()) is None:
            self._woken.set()
        elif not isinstance(error, LogUnavailable):
            logger.error("The worker failed, and will try again", exc_info=error)

    async def work_until_idle(self) -> None:
        await self.start_what_is_due()
        while self._sending:
            await asyncio.gather(*self._sending)
            await self.start_what_is_due()

    def _next_agent(self) -> str | None:
        """Whose action is next. Only the actions of one run must keep their order."""
        mine = self._actions().exclude(agent__in=self._claiming)
        action_id = queues.next_to_show(mine) or self._next_write(mine)
        return action_id and Action.objects.values_list("agent", flat=True).get(id=action_id)

    def _next_write(self, mine: QuerySet[Action]) -> str | None:
        if action_id := queues.next_to_undo(mine):
            return action_id
        action_id = queues.next_in_queue(mine) or queues.next_message(mine)
        # The last check enforces a pause. This only keeps the worker from trying over and over.
        return None if action_id is None or current_policy().paused else action_id

    def _actions(self) -> QuerySet[Action]:
        sent_by_us = Action.objects.filter(hooked=False)
        return sent_by_us if self._runs is None else sent_by_us.filter(run__in=list(self._runs))

    def _needs_sweeping(self) -> bool:
        now = timezone.now()
        lapsed = overdue(now).exists() or reported.never_called(now).exists()
        return lapsed or recovery.anything_lost(now, self._sender.worker, self._sender.claimed())

    def _needs_rerouting(self) -> bool:
        head, seen = read_head(), self._routed_by
        self._routed_by = head.policy_version
        return seen != head.policy_version and any(rerouting.misrouted(Log(head)))

    def _sweep(self, log: Log) -> None:
        recovery.recover(log, self._sender.worker, self._sender.claimed())
        for approval in overdue(log.now)[:_EXPIRIES_AT_ONCE]:
            expire_if_due(log, approval)
        for action in reported.never_called(log.now)[:_EXPIRIES_AT_ONCE]:
            reported.lapse(log, action)

    async def _take_next(self, agent: str, claimed: asyncio.Future[None]) -> None:
        working_for.set(agent)
        with self._sender.claiming() as claims:
            try:
                step = await self._sender.commit(claims, partial(self._claim, agent=agent))
            except Exception as error:
                claimed.set_exception(error)
                return
            finally:
                self._claiming -= {agent}
            claimed.set_result(None)
            try:
                while isinstance(step, PendingSend):
                    step = await self._sender.settle(claims, step, await self._sender.send(step))
            except Exception:
                logger.exception("The outcome of %s could not be recorded", ", ".join(claims.actions))
                mine = Action.objects.filter(id__in=claims.actions, worker=self._sender.worker)
                with suppress(LogUnavailable):
                    await self._store.write(lambda log: recovery.give_up(log, mine.all()))
        self._woken.set()

    def _claim(self, log: Log, agent: str) -> Next:
        mine = self._actions().filter(agent=agent)
        if action_id := queues.next_to_show(mine):
            with _failing_alone(log, action_id):
                return targets.begin_showing(log, Action.objects.get(id=action_id), self._sender.worker)
        elif action_id := self._next_write(mine):
            with _failing_alone(log, action_id):
                return writes.begin(log, Action.objects.get(id=action_id), self._sender.worker)
        return None


@contextmanager
def _failing_alone(log: Log, action_id: str) -> Iterator[None]:
    try:
        with log.savepoint():
            yield
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("The worker gives up on %s", action_id)
        # A bundle goes out whole or not at all.
        bundle = Action.objects.filter(id=action_id, state=Action.State.BUNDLED).values("bundle")
        with_it = Q(state=Action.State.BUNDLED, bundle__in=bundle)
        recovery.give_up(log, Action.objects.filter(Q(id=action_id) | with_it))
