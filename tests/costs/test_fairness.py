"""One agent's flood, or its huge calls, leave room for the others."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.audit import writer
from gateway.costs import bounded
from gateway.costs.ahead import Stopped, worked_out
from gateway.costs.aside import aside, working_for
from gateway.mcp import large_bodies
from gateway.mcp.large_bodies import Share
from gateway.runtime.calls import places
from gateway.runtime.calls.pipeline import Overloaded, Pipeline
from gateway.runtime.calls.places import STARTED_PER_COMMIT, Places
from tests.costs.test_expressions import under_lock
from tests.management.test_connections import opened, post
from tests.rig.serving import eventually


def test_the_writer_takes_agents_in_turn_and_answers_before_a_flood_is_through(site, monkeypatch):
    monkeypatch.setattr(writer, "LONGEST_BATCH_SECONDS", 0)
    order, begun, go, answered = [], threading.Event(), threading.Event(), threading.Event()

    async def main():
        store = writer.Writer()
        store.write(lambda log: (begun.set(), go.wait(10)))
        assert await asyncio.to_thread(begun.wait, 10)
        working_for.set("flood")
        jobs = [store.write(lambda log, n=n: order.append(n if n < 2 else answered.wait(10))) for n in range(3)]
        working_for.set("other")
        other = store.write(lambda log: order.append("other"))
        go.set()
        await other
        answered.set()
        await asyncio.gather(*jobs)
        await store.close()

    asyncio.run(main())
    assert order == [0, "other", 1, True]


def test_no_agent_takes_the_last_places_among_the_calls_in_flight(site, settings, monkeypatch):
    settings.GOVSITE_MAX_CALLS_IN_FLIGHT = 10
    site.apply()
    reader, conduct, go, held = site.caller("reader"), Pipeline._conduct, threading.Event(), []

    async def slowly(self, request, *more):
        held.append(self)
        while request.principal.agent == "reader" and not go.is_set():
            await asyncio.sleep(0.01)
        return await conduct(self, request, *more)

    monkeypatch.setattr(Pipeline, "_conduct", slowly)
    try:
        for _ in range(9):
            site.enter_context(reader.opened("echo", {}))
        eventually(lambda: len(held) == 9)
        with pytest.raises(Overloaded, match="its share"):
            held[0].check_room("reader")
        assert reader.post("tools/call", {"name": "echo"}).status_code == 503
        assert site.caller("writer").call("echo").verdict == "allow"
    finally:
        go.set()
    eventually(lambda: reader.post("tools/call", {"name": "echo"}).status_code == 200)


def test_an_agents_costly_work_is_done_one_piece_at_a_time():
    go, begun = threading.Event(), []

    async def work(agent):
        working_for.set(agent)
        await aside(lambda: (begun.append(agent), agent == "other" or go.wait(10)))

    async def main():
        flood = [asyncio.create_task(work("flood")) for _ in range(9)]
        await asyncio.create_task(work("other"))
        assert begun.count("flood") <= 1
        go.set()
        await asyncio.gather(*flood)

    asyncio.run(main())


def test_an_agents_large_requests_wait_until_its_earlier_replies_begin(settings):
    settings.GOVSITE_MAX_REQUEST_BYTES = 100

    async def take(agent, size):
        working_for.set(agent)
        await (share := Share(asyncio.Queue().put)).take(size)
        return share

    async def main():
        first = await take("one", 60)
        second = asyncio.create_task(take("one", 60))
        await asyncio.create_task(take("other", 100))
        assert not second.done()
        await first.send({})
        await asyncio.wait_for(second, 10)

    asyncio.run(main())


def test_large_requests_are_bounded_however_many_agents_send_them(settings):
    settings.GOVSITE_MAX_REQUEST_BYTES = 100

    async def take(agent):
        working_for.set(agent)
        await (share := Share(asyncio.Queue().put)).take_to_parse(100)
        return share

    async def main():
        *first, fifth = [asyncio.create_task(take(agent)) for agent in "abcde"]
        shares = await asyncio.gather(*first)
        assert not fifth.done()
        await shares[2].send({})
        await asyncio.wait_for(fifth, 10)

    asyncio.run(main())


def test_agents_that_stall_in_sending_large_requests_keep_no_other_agents_out(site, settings):
    settings.GOVSITE_MAX_REQUEST_BYTES, settings.GOVSITE_DECISION_SECONDS = 150_000, 2
    slow = [f"slow-{number}" for number in range(4)]
    site.apply(agents={name: {"scopes": []} for name in slow})
    url = site.serve()
    for name in slow:
        opened(site, url, post("/mcp", site.key(name), length=150_000))
    eventually(lambda: sum(room.used == 150_000 for room in list(large_bodies._rooms.values())) == 4)
    assert site.caller("reader").call("echo", text="x" * 100_000).verdict == "allow"


def test_a_sixth_child_is_not_started_while_five_work(monkeypatch):
    working, go = [], threading.Event()
    monkeypatch.setattr(bounded, "_in_child", lambda *_: (working.append(1), len(working) > 5 or go.wait(10)))
    with ThreadPoolExecutor(5) as threads:
        for _ in range(5):
            threads.submit(bounded.bounded, int)
        eventually(lambda: len(working) == 5)
        with pytest.raises(Stopped, match="out of time"):
            under_lock(lambda: worked_out(bounded.bounded, int), seconds=0.1)
        go.set()
    under_lock(lambda: worked_out(bounded.bounded, int))
    assert len(working) == 6


def test_a_large_request_that_finds_no_room_in_time_is_refused(site, settings):
    settings.GOVSITE_MAX_REQUEST_BYTES, settings.GOVSITE_DECISION_SECONDS = 150_000, 0.5
    site.apply()
    reader, large = site.caller("reader"), {"text": "x" * 100_000}
    with reader.opened("echo", large | {"sleep": 30}):
        eventually(site.received)
        assert reader.post("tools/call", {"name": "echo", "arguments": large}).status_code == 503
        assert reader.post("tools/list").status_code == 200


class Uncommitted(list):
    def write(self, job):
        self.append(asyncio.get_running_loop().create_future())
        return self[-1]


async def flooding(store, *, beside):
    shared = Places(store)
    shared.held["flood"] = 100
    await shared.wait_turn(beside)
    return [asyncio.create_task(shared.wait_turn("flood")) for _ in range(2 * STARTED_PER_COMMIT)]


@pytest.mark.anyio
@pytest.mark.parametrize(("beside", "commits"), [("flood", [2, 2, 2]), ("other", [0, 1, 2])])
async def test_a_flood_starts_a_few_calls_for_each_commit_only_while_others_call(beside, commits, monkeypatch):
    monkeypatch.setattr(places, "_LONGEST_TURN_SECONDS", 60)
    calls = await flooding(store := Uncommitted(), beside=beside)
    for worth in commits:
        await asyncio.sleep(0.02)
        assert sum(call.done() for call in calls) == worth * STARTED_PER_COMMIT
        while store:
            store.pop().set_result(None)


@pytest.mark.anyio
async def test_a_flood_is_not_kept_waiting_by_a_commit_that_hangs():
    _, waiting = await asyncio.wait(await flooding(Uncommitted(), beside="other"), timeout=10)
    assert not waiting
