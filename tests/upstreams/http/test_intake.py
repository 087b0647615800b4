"""An agent's large replies are read only as fast as its calls end."""

import asyncio
from types import SimpleNamespace

import pytest

from gateway.costs.aside import working_for
from gateway.costs.weights import LIGHT
from gateway.upstreams.http.bodies import read_whole
from gateway.upstreams.http.events import read_events
from gateway.upstreams.http.intake import make_room
from gateway.upstreams.progress import Clock
from gateway.upstreams.transport import Transmission, current_transmission

pytestmark = pytest.mark.anyio

LIMIT = 10 * LIGHT


async def read_streamed(response, limit):
    return [event async for event in read_events(response, limit)]


class Calls:
    """Each reads a reply of so many chunks, and then goes on until it is ended."""

    def __init__(self, read):
        self.read, self.tasks, self.done_reading = read, {}, []

    async def begin(self, name, agent="reader", chunks=8):
        left = [b"data: ", *[b"x" * (LIGHT - 8)] * chunks, b"\n\n", b""]

        async def read_some():
            return left.pop(0)

        async def call():
            working_for.set(agent)
            await self.read(SimpleNamespace(read_some=read_some), LIMIT)
            self.done_reading.append(name)
            await asyncio.Future()

        self.tasks[name] = asyncio.create_task(call())
        await asyncio.sleep(0.01)

    async def end(self, *names):
        for name in names:
            self.tasks.pop(name).cancel()
        await asyncio.sleep(0.01)


@pytest.fixture(params=[read_whole, read_streamed])
async def calls(request):
    yield (calls := Calls(request.param))
    await calls.end(*calls.tasks)


async def test_further_replies_wait_until_earlier_calls_end_and_all_come_through(calls):
    for name in "abcd":
        await calls.begin(name)
    assert calls.done_reading == ["a", "b"]
    await calls.end("a")
    assert calls.done_reading == ["a", "b", "c"]
    await calls.end("b")
    assert calls.done_reading == ["a", "b", "c", "d"]


async def test_neither_a_small_reply_nor_another_agents_waits(calls):
    for name in "abcd":
        await calls.begin(name)
    await calls.begin("small", chunks=1)
    await calls.begin("other", agent="writer")
    assert calls.done_reading == ["a", "b", "small", "other"]


async def test_a_call_that_gives_up_while_it_waits_leaves_its_room(calls):
    for name in "abc":
        await calls.begin(name)
    await calls.end("c")
    await calls.begin("fits", chunks=2)
    assert calls.done_reading == ["a", "b", "fits"]


async def test_a_slow_call_that_has_read_little_keeps_no_others_waiting_for_each_other(calls):
    await calls.begin("slow", chunks=2)
    await asyncio.gather(calls.begin("a", chunks=9), calls.begin("b", chunks=9))
    assert calls.done_reading == ["slow", "a"]
    await calls.end("a")
    assert calls.done_reading == ["slow", "a", "b"]


async def test_the_wait_does_not_use_up_the_servers_time_which_then_runs_on(calls):
    for name in "ab":
        await calls.begin(name)
    steps = []

    async def call():
        working_for.set("reader")
        current_transmission.set(Transmission(clock=(clock := Clock(0.02, 0.02, None))))
        async with clock.deadline:
            await make_room(LIMIT, LIMIT)
            steps.append("read")
            await asyncio.sleep(10)

    waiting = asyncio.create_task(call())
    await asyncio.sleep(0.1)
    await calls.end("b")
    with pytest.raises(TimeoutError):
        await waiting
    assert steps == ["read"]
