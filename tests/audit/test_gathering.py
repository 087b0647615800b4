import asyncio
import time

import pytest

from gateway.audit import gathering
from gateway.audit.gathering import Gathering

pytestmark = pytest.mark.anyio


@pytest.fixture
def passed(monkeypatch):
    monkeypatch.setattr(gathering, "LONGEST_SECONDS", 60)
    monkeypatch.setattr(gathering, "IDLE_TURN_SECONDS", 0.005)
    return asyncio.Queue()


async def busy_turn():
    until = time.thread_time() + 2 * gathering.IDLE_TURN_SECONDS
    while time.thread_time() < until:
        pass
    await asyncio.sleep(0)


async def next_of(passed):
    return await asyncio.wait_for(passed.get(), 10)


async def test_a_lone_job_does_not_wait_for_the_limit(passed):
    Gathering(passed.put_nowait).add(1)
    assert await next_of(passed) == [1]


async def test_one_callers_jobs_go_at_once_even_where_no_turn_of_the_loop_looks_idle(passed, monkeypatch):
    (jobs := Gathering(passed.put_nowait)).add(1)
    await next_of(passed)
    monkeypatch.setattr(gathering, "IDLE_TURN_SECONDS", 0)
    jobs.committed()
    jobs.add(2)
    assert passed.get_nowait() == [2]


async def test_jobs_that_come_while_the_loop_is_busy_go_together_in_their_order(passed):
    jobs = Gathering(passed.put_nowait)
    for number in range(4):
        jobs.add(number)
        await busy_turn()
    assert await next_of(passed) == [0, 1, 2, 3]


async def test_jobs_wait_for_the_commit_that_is_under_way(passed):
    (jobs := Gathering(passed.put_nowait)).add(1)
    await next_of(passed)
    for number in (2, 3):
        jobs.add(number)
        await asyncio.sleep(0.01)
    jobs.committed()
    assert await next_of(passed) == [2, 3]


async def test_neither_a_busy_loop_nor_a_commit_that_hangs_keeps_a_job_past_the_limit(passed, monkeypatch):
    monkeypatch.setattr(gathering, "LONGEST_SECONDS", 0.02)
    (jobs := Gathering(passed.put_nowait)).add(1)
    for _ in range(10):
        await busy_turn()
    assert passed.get_nowait() == [1]
    jobs.add(2)
    assert await next_of(passed) == [2]
