"""The time as a case controls it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from unittest.mock import patch

from django.utils import timezone

from gateway.runtime.calls import admission, pipeline, requests


class Clock:
    """Each look at it takes a microsecond, so that no two things happen at once."""

    def __init__(self, start: datetime) -> None:
        self._start = start
        self._elapsed = timedelta()

    def now(self) -> datetime:
        self._elapsed += timedelta(microseconds=1)
        return self._start + self._elapsed

    def monotonic(self) -> float:
        return self._elapsed.total_seconds()

    def advance(self, seconds: float) -> None:
        self._elapsed += timedelta(seconds=seconds)

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        with ExitStack() as patches:
            patches.enter_context(patch.object(timezone, "now", self.now))
            # The event loop keeps the real monotonic clock. These are the modules that hold a decision's deadline.
            for module in (admission, pipeline, requests):
                patches.enter_context(patch.object(module, "time", self))
            yield
