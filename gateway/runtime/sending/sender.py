"""Takes pending sends to their servers and their outcomes to the log, in tasks that no request owns."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from gateway.audit.log import Log
from gateway.audit.writer import LogUnavailable, Store, working_until
from gateway.costs.aside import aside
from gateway.costs.weights import LIGHT, weight
from gateway.models.columns import new_id
from gateway.policy.masking.mask import Mask, Unmaskable
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import GATEWAY_SERVER
from gateway.registry.servers.grants import note_wanted_scope
from gateway.runtime.sending import builtin_tools
from gateway.runtime.sending.pending import Next, PendingSend, Purpose
from gateway.runtime.sending.servers import Servers
from gateway.runtime.sending.settling import settle
from gateway.runtime.state.outcomes import Outcome, Status, not_sent
from gateway.runtime.state.replies import error_result, text_of
from gateway.telemetry.events import TOOL_CALL, Observation, Send, observers
from gateway.telemetry.trace_context import TraceContext, current_trace
from gateway.upstreams.faults import InsufficientScope, NotSent, OutcomeUnknown, ServerRefused
from gateway.upstreams.progress import Progress

T = TypeVar("T")
logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
# For a result's costly work. Stopping it loses an undo or a remembered value, so a busy gateway must not.
_SETTLING_SECONDS = 600
# The start of the id of a process that works for every run.
SERVING = "wrk"
_CANCELLED = "The caller cancelled the call."


@dataclass(eq=False, slots=True)
class Claims:
    """The actions that one task has claimed. They are noted before the claim commits, so recovery leaves them."""

    actions: tuple[str, ...] = ()
    # The sender's open claims, which it joins for the length of a `with` block.
    among: set["Claims"] = field(default_factory=set, repr=False)

    def __enter__(self) -> Self:
        self.among.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.among.discard(self)


class Sender:
    def __init__(self, store: Store, servers: Servers, *, serving: bool = True) -> None:
        self.worker = new_id(SERVING if serving else "own")
        self._store = store
        self._servers = servers
        self._claims: set[Claims] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def load(self) -> int:
        return len(self._tasks)

    def claimed(self) -> set[str]:
        return {action for claims in self._claims.copy() for action in claims.actions}

    def spawn(self, work: Coroutine[Any, Any, T], trace: TraceContext | None = None) -> asyncio.Task[T]:
        context = contextvars.Context()
        if trace:
            context.run(current_trace.set, trace)
        task = asyncio.create_task(work, context=context)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def drain(self, seconds: float) -> None:
        """Wait for what is in flight, then give up on the rest."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def claiming(self) -> Claims:
        return Claims(among=self._claims)

    async def commit(self, claims: Claims, job: Callable[[Log], Next]) -> Next:
        def noting_claims(log: Log) -> Next:
            step = job(log)
            if isinstance(step, PendingSend):
                claims.actions = step.claims
            return step

        return await self._store.write(noting_claims)

    async def settle(self, claims: Claims, pending: PendingSend, outcome: Outcome) -> Next:
        """The server has acted, so this keeps trying for as long as the log cannot be written."""
        while True:
            try:
                return await self.settle_once(claims, pending, outcome)
            except LogUnavailable:
                await asyncio.sleep(RETRY_SECONDS)

    async def settle_once(self, claims: Claims, pending: PendingSend, outcome: Outcome) -> Next:
        # The outcome of any other send may lead to a last check, which keeps a decision's deadline.
        decides_nothing = pending.purpose in (Purpose.READ, Purpose.WRITE)
        token = working_until.set(time.monotonic() + _SETTLING_SECONDS if decides_nothing else None)
        try:
            return await self.commit(claims, lambda log: settle(log, pending, outcome))
        finally:
            working_until.reset(token)

    async def send(self, pending: PendingSend, progress: Progress | None = None) -> Outcome:
        mask = pending.tool.mask
        sending = self._outcome(pending, progress if mask is None else progress and without_messages(progress))
        outcome = await (_observed(pending, sending) if observers else sending)
        if mask is None:
            return outcome
        return await masking(mask, outcome)

    async def send_unless(
        self, cancellations: list[asyncio.Future[Any]], read: PendingSend, progress: Progress | None
    ) -> Outcome:
        """Once any of `cancellations` is done, the read is cancelled at its server."""
        if any(map(asyncio.Future.done, cancellations)):
            return not_sent(_CANCELLED)
        task, cancellable = asyncio.current_task(), True
        assert task

        def cancel(_: object) -> None:
            nonlocal cancellable
            if cancellable:
                cancellable = False
                task.cancel()

        for signal in cancellations:
            signal.add_done_callback(cancel)
        try:
            return await self.send(read, progress)
        except asyncio.CancelledError:
            # Only the cancellation above ends here. Any other means that the gateway is stopping.
            if cancellable or task.uncancel():
                raise
        finally:
            # A callback may already be on its way.
            cancellable = False
            for signal in cancellations:
                signal.remove_done_callback(cancel)
        return Outcome(Status.CANCELLED, error_result(_CANCELLED))

    async def _outcome(self, pending: PendingSend, progress: Progress | None) -> Outcome:
        try:
            result = await self._result(pending, progress)
        except InsufficientScope as fault:
            wanted = pending.policy.snapshot, pending.permit.server, fault.scope, pending.permit.grant
            self._store.write(lambda log: note_wanted_scope(*wanted)).add_done_callback(asyncio.Future.exception)
            return not_sent(str(fault))
        except NotSent as fault:
            return not_sent(str(fault))
        except ServerRefused as fault:
            return Outcome(Status.FAILED, error_result(str(fault)))
        except OutcomeUnknown as fault:
            return Outcome(Status.UNKNOWN, error_result(str(fault)))
        except Exception:
            logger.exception("The call of entry %s failed inside the gateway", pending.permit.seq)
            return Outcome(Status.UNKNOWN, error_result("The call failed inside the gateway"))
        return Outcome(Status.FAILED if result.get("isError") else Status.DONE, result, unmasked=result)

    def _result(self, pending: PendingSend, progress: Progress | None) -> Awaitable[JsonObject]:
        if (permit := pending.permit).server == GATEWAY_SERVER:
            return self._store.read(lambda: builtin_tools.answer(pending))
        return self._servers.send(pending.policy, permit, progress)


async def masking(mask: Mask, outcome: Outcome) -> Outcome:
    """Even a light result can take long enough to hold up other calls. Heavy ones take their turn."""
    return await (asyncio.to_thread if weight(outcome.result) <= LIGHT else aside)(masked, mask, outcome)


def masked(mask: Mask, outcome: Outcome) -> Outcome:
    if outcome.status is Status.NOT_SENT:
        return replace(outcome, result=error_result(mask.text(text_of(outcome.result))))
    try:
        return replace(outcome, result=mask.result(outcome.result))
    except Unmaskable as error:
        ending = {Status.DONE: "The tool ran", Status.FAILED: "The tool failed"}.get(outcome.status, "No answer came")
        return replace(outcome, result=error_result(f"{ending}, and its result is withheld. {error}"))


def without_messages(progress: Progress) -> Progress:
    """A field cannot be located in a progress message, so only the figures are passed on."""

    async def relay(done: float, total: float | None, message: str | None) -> None:
        await progress(done, total, None)

    return relay


async def _observed(pending: PendingSend, sending: Awaitable[Outcome]) -> Outcome:
    """As an event for metrics and traces."""
    send = Send(
        server=pending.tool.spec.server,
        method=pending.tool.method or TOOL_CALL,
        tool=pending.tool.name,
        seq=pending.seq,
        action=pending.claims[0] if pending.claims else "",
        status=Status.CANCELLED.value,
    )
    with Observation(send):
        outcome = await sending
        send.status = outcome.status.value
    return outcome
