"""Whose transaction is next."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import Generic, TypeVar

J = TypeVar("J")


class Turns(Generic[J]):
    """A queue for each agent. They take turns, so a flood lengthens only its own. The gateway's, named "", is first."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[tuple[int, J]]] = {}
        # How many jobs have come in all, and had when `wait` last counted.
        self._come = self._counted = 0
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._closed = False

    def put(self, jobs: Iterable[tuple[str, J]]) -> None:
        """Each with its agent."""
        with self._lock:
            for agent, job in jobs:
                self._come += 1
                self._queues.setdefault(agent, deque()).append((self._come, job))
            self._changed.notify()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._changed.notify()

    def wait(self) -> int:
        """Returns how many jobs there are, which is 0 only once it is closed."""
        with self._lock:
            while not (self._queues or self._closed):
                self._changed.wait()
            self._counted = self._come
            return sum(map(len, self._queues.values()))

    def take(self) -> J:
        """One of those that `wait` counted, or a later one whose turn it is."""
        with self._lock:
            agent = "" if "" in self._queues else next(iter(self._queues))
            _, job = (queue := self._queues.pop(agent)).popleft()
            if queue:
                self._queues[agent] = queue
            return job

    def take_counted(self) -> list[J]:
        """All that are left of those that `wait` counted, whatever has come since."""
        with self._lock:
            jobs = []
            for queue in self._queues.values():
                while queue and queue[0][0] <= self._counted:
                    jobs.append(queue.popleft()[1])
            self._queues = {agent: queue for agent, queue in self._queues.items() if queue}
            return jobs
