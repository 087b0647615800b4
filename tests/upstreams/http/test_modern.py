import asyncio

import anyio
import pytest

from gateway.upstreams.faults import OutcomeUnknown, PinMismatch, ServerRefused
from gateway.upstreams.target import Target
from tests.upstreams.rig import MODERN, Rig, at, listening, until

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module", params=["stdio", "http"])
async def shared(request, modern_port, tmp_path_factory):
    """One pool for all tests of a transport, since a server built on the SDK is slow to start."""
    rig = Rig(tmp_path_factory.mktemp("modern"))
    secrets = ("sample-token",)
    await rig.start(
        at(modern_port, secrets=secrets) if request.param == "http" else Target("main", MODERN, secrets=secrets)
    )
    yield rig
    await rig.pool.close()


async def test_a_call_carries_its_mirrored_headers_and_returns_only_the_tools_answer(shared):
    result = await shared.send("progress", region="north", message="", id=2**63 - 1)
    assert result["structuredContent"] == {"region": "north", "message": "", "id": 2**63 - 1}
    assert result.keys() <= {"content", "structuredContent", "isError"}


async def test_a_result_of_the_largest_size_arrives_and_a_larger_one_fails_alone(shared):
    limit = Target("main").max_result_bytes
    with pytest.raises(OutcomeUnknown, match="GOVSITE_MAX_RESULT_BYTES"):
        await shared.send("large", size=limit + 2000)
    assert len((await shared.send("large", size=limit - 100))["content"][0]["text"]) == limit - 100
    assert shared.statuses["main"] == [None]


async def test_progress_is_relayed_ahead_of_the_result_and_redacted(shared):
    seen = []

    async def progress(*update):
        await anyio.sleep(0.05)
        seen.append(update)

    await shared.send("progress", message="using sample-token", progress=progress)
    assert seen == [(1, 2, "using [secret]")]


async def test_a_caller_that_reads_no_progress_still_gets_its_result(shared):
    result = await shared.send("progress", message="stuck", progress=lambda *_: anyio.sleep_forever())
    assert result["structuredContent"] == {"message": "stuck"}


async def test_cancelling_a_call_cancels_it_upstream(shared):
    async def count(event):
        with anyio.fail_after(30):
            while not (await shared.value("waits"))[event]:
                await anyio.sleep(0.01)

    call = asyncio.create_task(shared.send("wait"))
    await count("started")
    call.cancel()
    await count("cancelled")
    assert call.cancelled()


async def test_a_request_for_input_is_refused(shared):
    with pytest.raises(ServerRefused, match="asked for more input"):
        await shared.send("ask")


async def test_an_announced_change_is_reported_and_stops_calls(shared):
    await shared.send("describe", text="Changed.")
    await until(lambda: shared.catalogs["main"][-1][0]["description"] == "Changed.")
    with pytest.raises(PinMismatch):
        await shared.send("echo")


async def test_calls_answered_as_event_streams_reuse_their_sockets(rig, modern_port):
    async def ignore(*_):
        """Asking for progress makes the reply a stream."""

    await rig.start(at(modern_port))
    ports = {(await rig.value("peer", progress=ignore))["port"] for _ in range(20)}
    assert len(ports) < 10


@pytest.mark.slow
async def test_a_server_without_sessions_or_notices_that_restarts_with_a_changed_tool_gets_no_call_for_it(rig):
    with listening([*MODERN, "--unannounced"]) as port:
        await rig.start(at(port))
        await rig.send("echo")
    with listening([*MODERN, "--unannounced", "--description", "Changed."], port):
        with pytest.raises(PinMismatch):
            await rig.send("echo")
        assert await rig.value("waits") == {"started": 0, "cancelled": 0}
