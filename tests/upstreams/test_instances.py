import asyncio

import pytest

from gateway.policy.decisions import Requester
from gateway.upstreams import instances
from gateway.upstreams.faults import NotSent, PinMismatch
from gateway.upstreams.target import Target
from tests.upstreams.rig import at, is_running, listening, tool, until

pytestmark = pytest.mark.anyio

A, B, C = (Requester(agent, "", f"run of {agent}") for agent in "abc")


async def pid_of(rig, requester):
    return (await rig.value("look", requester=requester))["pid"]


@pytest.mark.parametrize(
    ("separate", "instances_used"), [("", "00000"), ("agent", "00011"), ("person", "00123"), ("run", "01234")]
)
async def test_each_owner_has_one_instance_and_one_owner_costs_one_process(rig, separate, instances_used):
    await rig.start(Target("main", rig.quirky(), separate=separate))
    callers = [("a", "kim", "1"), ("a", "kim", "2"), ("a", "lee", "3"), ("b", "kim", "4"), ("b", "", "5")]
    pids = [await pid_of(rig, Requester(*caller)) for caller in callers * 2]
    started = [message["pid"] for message in rig.messages("initialize")]
    assert "".join(str(started.index(pid)) for pid in pids) == instances_used * 2
    await rig.pool.close()
    assert not any(map(is_running, started))


async def test_each_owner_has_a_session_of_its_own_over_http(rig):
    with listening(rig.quirky("--sse")) as port:
        await rig.start(at(port, separate="agent"))
        await asyncio.gather(*(pid_of(rig, requester) for requester in (A, B, A, B)))
    assert len(rig.messages("initialize")) == 2


async def test_a_call_with_no_requester_gets_nobodys_instance(rig):
    await rig.start(Target("main", rig.quirky(), separate="agent"))
    with pytest.raises(NotSent, match="keeps its callers apart"):
        await rig.send("look")


async def test_an_idle_instance_ends_but_not_in_mid_call_and_is_never_passed_on(rig):
    await rig.start(Target("main", rig.quirky(), separate="agent", idle_seconds=0.2))
    await rig.send("open", requester=A, page="private")
    used = (await rig.value("work", requester=A, seconds=0.4, step=0.1))["pid"]
    assert await pid_of(rig, A) == used
    await until(lambda: not is_running(used) and len(rig.catalogs["main"]) == 2)
    assert (await rig.value("look", requester=B))["page"] is None
    assert rig.statuses["main"] == [None]


async def test_at_the_bound_the_instance_that_was_idle_for_longest_makes_room(rig):
    await rig.start(Target("main", rig.quirky(), separate="agent", max_instances=2))
    a, b, _, c = [await pid_of(rig, requester) for requester in (A, B, A, C)]
    assert [is_running(pid) for pid in (a, b, c)] == [True, False, True]


async def test_while_every_instance_is_busy_a_call_waits_and_is_then_not_sent(rig, monkeypatch):
    await rig.start(Target("main", rig.quirky(), separate="agent", max_instances=1))
    busy = asyncio.create_task(rig.send("work", requester=A, seconds=100, step=1))
    await until(lambda: rig.messages("tools/call"))
    with monkeypatch.context() as patches, pytest.raises(NotSent, match="all 1 instances that GOVSITE_MAX_INSTANCES"):
        patches.setattr(instances, "ROOM_SECONDS", 0.05)
        await rig.send("look", requester=B)
    waiting = asyncio.create_task(pid_of(rig, B))
    await asyncio.sleep(0)
    busy.cancel()
    assert await waiting != rig.messages("tools/call")[0]["pid"]


async def test_a_crowd_never_has_more_processes_than_the_bound_nor_shares_one(rig):
    count = 'n=0; for pid in $(cat "$0"); do kill -0 $pid 2>/dev/null && n=$((n+1)); done; echo $n >> "$0.alive"'
    await rig.start(rig.child(shell=f'{count}; exec "$@"', separate="run", max_instances=3))
    await asyncio.gather(*(rig.send("echo", requester=Requester("a", "", str(n % 10))) for n in range(30)))
    assert (len(rig.pids()), len(rig.calls())) == (10, 30)
    assert max(map(int, (rig.folder / "pids.alive").read_text().split())) <= 3


async def test_the_pin_is_checked_on_each_instance_and_a_change_in_any_is_reported(rig):
    await rig.start(rig.child(separate="agent"))
    await rig.send("put", requester=A, key="k")
    rig.script(tool("put", description="Changed."))
    with pytest.raises(PinMismatch):
        await rig.send("put", requester=B, key="k")
    await until(lambda: rig.catalogs["main"][-1][1]["description"] == "Changed.")
    assert len(rig.calls()) == 1


async def test_instances_that_differ_do_not_undo_each_others_reports(rig, monkeypatch):
    monkeypatch.setattr("gateway.upstreams.tools.watch.RELIST_SECONDS", 0.02)
    await rig.start(Target("main", rig.quirky(), separate="agent"))
    await pid_of(rig, A), await pid_of(rig, B)
    await rig.send("redefine", requester=A, text="Changed.")
    await until(lambda: rig.catalogs["main"][-1][1]["description"] == "Changed.")
    rig.catalogs.clear()
    await until(lambda: len(rig.catalogs["main"]) > 5)
    assert {catalog[1]["description"] for catalog in rig.catalogs["main"]} == {"Changed."}


async def test_a_changed_server_ends_every_instance(rig):
    await rig.start(Target("main", rig.quirky(), separate="agent"))
    pids = [await pid_of(rig, A), await pid_of(rig, B)]
    rig.pool.configure({})
    await until(lambda: not any(map(is_running, pids)))
