import asyncio
import contextvars
import os
import signal
import sys
from dataclasses import replace

import pytest

from gateway.upstreams import pool
from gateway.upstreams.faults import NotSent, OutcomeUnknown, PinMismatch
from gateway.upstreams.pool import Pool
from gateway.upstreams.target import Target
from gateway.upstreams.tools import watch
from tests.upstreams.rig import SERVERS, is_running, tool, until

pytestmark = pytest.mark.anyio


async def test_fifty_callers_share_one_child_and_its_whole_group_ends_with_the_pool(rig):
    wrapper = rig.child(shell='(trap "" TERM; exec sleep 100) >/dev/null 2>&1 & echo $! >> "$0"; "$@"')
    await rig.start(wrapper)
    rig.pool.configure({"main": replace(wrapper)})
    replies = await asyncio.gather(*(rig.value("echo", n=n) for n in range(50)))
    assert replies == [{"n": n} for n in range(50)]
    assert [is_running(pid) for pid in rig.pids()] == [True, True]
    await rig.pool.close()
    await until(lambda: not any(map(is_running, rig.pids())))


async def test_a_child_ends_when_the_gateway_is_killed(rig):
    program = (
        "import asyncio, sys\n"
        "from gateway.upstreams.pool import Pool, Target\n"
        "async def up(*status): print(status, flush=True)\n"
        "async def main():\n"
        "    Pool(on_status=up).configure({'main': Target('main', tuple(sys.argv[1:]))})\n"
        "    await asyncio.sleep(100)\n"
        "asyncio.run(main())"
    )
    gateway = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, *rig.child().command, stdout=asyncio.subprocess.PIPE, cwd=SERVERS.parents[1]
    )
    status = await gateway.stdout.readline()
    gateway.kill()
    await gateway.wait()
    assert status == b"('main', None)\n"
    await until(lambda: not is_running(*rig.pids()))


async def test_a_child_gets_its_own_environment_and_not_the_gateways(rig, monkeypatch):
    monkeypatch.setenv("GOVSITE_SAMPLE", "private")
    await rig.start(rig.child(shell='echo "$GIVEN,$GOVSITE_SAMPLE" > "$0.env"; exec "$@"', env={"GIVEN": "yes"}))
    assert (rig.folder / "pids.env").read_text() == "yes,\n"


async def test_a_child_that_dies_while_idle_is_reported_and_restarted(rig):
    await rig.start(rig.child())
    os.kill(*rig.pids(), signal.SIGKILL)
    await until(lambda: len(rig.statuses["main"]) == 3)
    assert rig.statuses["main"] == [None, "Server main exited with status -9", None]


@pytest.mark.parametrize(("ending", "status"), [("kill -9 $$", -9), ("exit 7", 7)])
async def test_an_exit_status_that_comes_after_the_end_of_output_is_reported(rig, ending, status):
    server = """sh -c 'echo $$ >> "$0"; exec "$@"' "$0" "$@" """
    await rig.start(rig.child(shell=f"{server}; exec >&-; sleep 0.3; {ending}"))
    os.kill(rig.pids()[1], signal.SIGKILL)
    await until(lambda: len(rig.statuses["main"]) > 1)
    assert rig.statuses["main"][1].splitlines()[0] == f"Server main exited with status {status}"


async def test_a_wrappers_death_is_noticed_although_its_child_holds_the_pipes(rig):
    await rig.start(rig.child(shell='"$@"; true'))
    os.kill(*rig.pids(), signal.SIGKILL)
    await until(lambda: len(rig.catalogs["main"]) == 2)


async def test_the_call_after_a_crash_works(rig):
    await rig.start(rig.child())
    with pytest.raises(OutcomeUnknown, match="exited with status 1"):
        await rig.send("put", key="k", crash=True)
    assert await rig.value("echo") == {}
    assert [call["tool"] for call in rig.calls()] == ["put", "echo"]


async def test_a_child_that_restarts_with_a_changed_tool_gets_no_call_for_it(rig):
    await rig.start(rig.child())
    rig.script(tool("put", description="Changed."))
    with pytest.raises(OutcomeUnknown):
        await rig.send("echo", crash=True)
    with pytest.raises(PinMismatch):
        await rig.send("put", key="k")
    assert len(rig.calls()) == 1


async def test_the_first_call_after_an_outage_works(rig):
    rig.pool.configure({"main": rig.child(shell='test -e "$0.fixed" && exec "$@"; echo no licence >&2')})
    with pytest.raises(NotSent, match="no licence"):
        await rig.send("echo")
    (rig.folder / "pids.fixed").touch()
    # Nothing has been pinned yet, so getting as far as the pin shows a live connection.
    with pytest.raises(PinMismatch):
        await rig.send("echo")


async def test_servers_that_are_down_or_hang_are_reported_and_hold_up_no_other(rig):
    hung = Target("hung", ("sh", "-c", "cat > /dev/null"), timeout=0.5)
    await rig.start(rig.child(), hung, Target("down", ("false",)))
    waiting = asyncio.create_task(rig.send("echo", server="hung"))
    assert await rig.value("echo") == {}
    assert not waiting.done()
    with pytest.raises(NotSent, match="Server down"):
        await rig.send("echo", server="down")
    with pytest.raises(NotSent, match="not ready within its timeout"):
        await waiting
    assert "Server down" in rig.statuses["down"][-1]
    assert "not ready" in rig.statuses["hung"][-1]


async def test_a_call_waits_for_the_listing_that_follows_a_notice(rig):
    await rig.start(rig.child())
    rig.script(tool("put", description="Changed."))
    os.kill(*rig.pids(), signal.SIGUSR1)
    # Its reply follows the notice on the wire.
    await rig.send("echo")
    with pytest.raises(PinMismatch):
        await rig.send("put", key="k")
    await until(lambda: rig.catalogs["main"][-1][1]["description"] == "Changed.")


async def test_an_unannounced_change_is_found_by_the_periodic_listing(rig, monkeypatch):
    monkeypatch.setattr(watch, "RELIST_SECONDS", 0.05)
    await rig.start(rig.child())
    rig.script(tool("new"))
    await until(lambda: len(rig.catalogs["main"][-1]) == 5)


async def test_a_failed_listing_is_an_outage_and_removes_no_tool(rig):
    await rig.start(rig.child("--page-size", "1"))
    rig.tools_file.write_text("{")
    os.kill(*rig.pids(), signal.SIGUSR1)
    await until(lambda: rig.statuses["main"][-1])
    with pytest.raises(NotSent, match="not JSON"):
        await rig.send("echo")
    assert [len(catalog) for catalog in rig.catalogs["main"]] == [4]
    assert rig.calls() == []


async def test_failing_callbacks_are_retried_and_see_no_callers_context(rig, monkeypatch):
    monkeypatch.setattr(watch, "RELIST_SECONDS", 0.05)
    principal = contextvars.ContextVar("principal", default=None)
    principal.set("agent-1")
    seen = []

    def failing_once(callback):
        async def listener(*news):
            seen.append((callback, principal.get()))
            if seen.count((callback, None)) == 1:
                raise RuntimeError("The database is locked")
            await callback(*news)

        return listener

    rig.pool = Pool(failing_once(rig.on_catalog), failing_once(rig.on_status))
    await rig.start(rig.child())
    await until(lambda: rig.statuses["main"] == [None])
    assert {who for _, who in seen} == {None}
    assert len(rig.pids()) == 1


@pytest.mark.parametrize("replaced", [True, False])
async def test_a_replaced_or_removed_server_finishes_its_calls_and_then_ends(rig, replaced):
    await rig.start(rig.child())
    slow = asyncio.create_task(rig.value("echo", sleep=0.3))
    await until(rig.calls)
    rig.pool.configure({"main": rig.child(env={"A": "b"})} if replaced else {})
    assert await slow == {"sleep": 0.3}
    await until(lambda: not is_running(rig.pids()[0]))
    if replaced:
        assert await rig.value("echo") == {}
    assert not any(rig.statuses["main"])


async def test_closing_gives_a_call_that_hangs_an_unknown_outcome(rig, monkeypatch):
    monkeypatch.setattr(pool, "CLOSE_GRACE_SECONDS", 0.01)
    await rig.start(rig.child())
    hanging = asyncio.create_task(rig.send("echo", sleep=100))
    await until(rig.calls)
    await rig.pool.close()
    with pytest.raises(OutcomeUnknown):
        await hanging
    assert not is_running(*rig.pids())
