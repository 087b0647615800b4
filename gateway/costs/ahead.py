"""Costly work is done ahead of the log's lock.

A transaction that comes to such work raises `NotYet`, and is rolled back. Its owner has the work done, and runs the
transaction again from its start. That reads the policy and the facts anew, and takes the answer only if it was worked
out from the very same inputs. So there is one way to decide, and no decision rests on anything stale.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar, cast

import msgspec

from gateway.costs.weights import LIGHT, StoredList, weight

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class NotYet(BaseException):
    """It is no `Exception`, so that nothing takes it for a reason to deny."""

    work: Callable[..., Any]
    inputs: tuple[Any, ...]
    # That of an inner transaction: see `audit.transactions`.
    rehearsal: Callable[[Any], object] | None = None


class Stopped(Exception):
    """The work has no result. The message says why, of "it"."""


class Compared:
    """An input that is the same as another if its `parts` are."""

    __slots__ = ()

    def parts(self) -> object:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class _Answer:
    work: Callable[..., Any]
    inputs: tuple[Any, ...]
    value: Any = None
    error: Exception | None = None


class Ahead(msgspec.Struct):
    """What has been worked out for one transaction. `deadline` is on the monotonic clock."""

    deadline: float
    locked: bool = True
    rehearsing: bool = False
    answers: list[_Answer] = msgspec.field(default_factory=list)
    drawn: dict[Hashable, Any] = msgspec.field(default_factory=dict)

    def run(self, transaction: Callable[[Any], T], log: object) -> T:
        token = _current.set(self)
        try:
            return transaction(log)
        finally:
            _current.reset(token)

    def rehearse(self, reading: Callable[[Any], object], log: object) -> None:
        """Outside the lock. Each piece of work that would roll a transaction back is worked out as it comes."""
        self.rehearsing = True
        try:
            self.run(reading, log)
        finally:
            self.rehearsing = False

    def work_out(self, work: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        """Outside the lock. What the work raises is raised again in the transaction."""
        with self._unlocked():
            try:
                worked_out(work, *inputs)
            except Exception as error:
                self.answers.append(_Answer(work, inputs, error=error.with_traceback(None)))

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        token, self.locked = _current.set(self), False
        try:
            yield
        finally:
            self.locked = True
            _current.reset(token)


_current: ContextVar[Ahead | None] = ContextVar("ahead", default=None)


def worked_out(work: Callable[..., T], *inputs: Any) -> T:
    """`work(*inputs)`, which must depend on nothing else. If any of it calls `leave_lock`, all of it is done ahead."""
    if (ahead := _current.get()) is None:
        return work(*inputs)
    for answer in ahead.answers:
        if answer.work is work and _same(answer.inputs, inputs):
            if answer.error:
                raise answer.error
            return cast(T, answer.value)
    try:
        value = work(*inputs)
    except NotYet as not_yet:
        if ahead.rehearsing:
            ahead.work_out(work, inputs)
            return worked_out(work, *inputs)
        not_yet.work, not_yet.inputs = work, inputs
        raise
    if not ahead.locked:
        ahead.answers.append(_Answer(work, inputs, value))
    return value


def drawn_once(key: Hashable, draw: Callable[[], T]) -> T:
    """A random value that costly work may see. Were it drawn anew for each try, no answer would ever do."""
    if (ahead := _current.get()) is None:
        return draw()
    return cast(T, ahead.drawn.setdefault(key, draw()))


def leave_lock() -> None:
    """Inside `worked_out`: what follows is too costly to keep others waiting for."""
    if is_locked():
        raise NotYet


def is_locked() -> bool:
    return (ahead := _current.get()) is not None and ahead.locked


def seconds_left() -> float:
    return float("inf") if (ahead := _current.get()) is None else ahead.deadline - time.monotonic()


def grows_with(position: int) -> Callable[[F], F]:
    """For a function that changes nothing, and whose cost is in proportion to the JSON value at this position."""

    def decorate(work: F) -> F:
        def unlocked(*inputs: Any) -> Any:
            leave_lock()
            return work(*inputs)

        @wraps(work)
        def weighed(*inputs: Any, **named: Any) -> Any:
            if named or (ahead := _current.get()) is None or not ahead.locked or weight(inputs[position]) <= LIGHT:
                return work(*inputs, **named)
            return worked_out(unlocked, *inputs)

        return cast(F, weighed)

    return decorate


class Stretch:
    """For many small steps that could add up, inside `worked_out`."""

    _SECONDS = 0.01

    def __init__(self) -> None:
        self._until = time.perf_counter() + self._SECONDS
        self._processor_until: float | None = None

    def step(self) -> None:
        # The processor's clock is slower to read, and the other also counts the time that other threads took.
        if time.perf_counter() > self._until:
            self._processor_until = self._processor_until or time.thread_time() + self._SECONDS
            if time.thread_time() > self._processor_until:
                if seconds_left() <= 0:
                    raise Stopped("it ran out of time")
                leave_lock()


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells 1 from 1.0 and from true, and takes two objects for different unless they say otherwise."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return len(one) == len(other) and all(map(_same, one.items(), other.items()))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, Compared):
        return _same(one.parts(), other.parts())
    if isinstance(one, StoredList):
        return bool(one.version == other.version)
    if isinstance(one, float):
        return repr(one) == repr(other)
    if isinstance(one, datetime):
        # Only an expression's `now` is one. Until the deadline it stays as it first was, or no answer would ever do.
        return seconds_left() > 0
    return isinstance(one, str | bytes | int | frozenset) and one == other
