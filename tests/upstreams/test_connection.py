import asyncio
from contextlib import ExitStack

import pytest

from gateway.policy.decisions import Permit
from gateway.upstreams.connection import MAX_ROUNDS
from gateway.upstreams.faults import OutcomeUnknown, PinMismatch, ServerRefused
from gateway.upstreams.http import endpoint, replies
from gateway.upstreams.target import Target
from tests.servers.quirky import TOOLS
from tests.upstreams.rig import MODERN, at, listening, until

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["stdio", "streams", "sse"])
def reach(request, rig):
    """Makes a target for a quirky server, over each transport."""
    with ExitStack() as stack:
        if request.param == "stdio":
            yield lambda **settings: Target("main", rig.quirky(), **settings)
        else:
            port = stack.enter_context(listening(rig.quirky(*(["--sse"] if request.param == "sse" else []))))
            yield lambda **settings: at(port, **settings)


async def test_half_a_surrogate_pair_is_replaced_in_results_progress_and_errors(rig, reach):
    sent, mended = r"😀 \ud83d \<half> <other half><half>😀", "😀 \\ud83d \\\ufffd \ufffd\ufffd😀"
    seen = []

    async def progress(done, total, message):
        seen.append(message)

    await rig.start(reach())
    assert await rig.value("say", text=sent, progress=progress) == {"text": mended}
    assert seen == [mended]
    with pytest.raises(ServerRefused) as refusal:
        await rig.send("fail", text=sent)
    assert str(refusal.value).endswith(mended)


async def test_a_notice_of_a_changed_tool_is_acted_on_and_its_half_pair_replaced(rig, reach):
    await rig.start(target := reach())
    await until(lambda: target.command or rig.messages("GET"))
    await rig.send("redefine", text="Cut short <half>")
    await until(lambda: rig.catalogs["main"][-1][1]["description"] == "Cut short \ufffd")
    with pytest.raises(PinMismatch):
        await rig.send("open", page="a")


async def test_the_stream_of_notices_is_asked_for_again_after_an_outage(rig, monkeypatch):
    monkeypatch.setattr(replies, "_USUAL_PAUSE_MS", 1)
    monkeypatch.setattr(endpoint, "LISTEN_AGAIN_SECONDS", 0.01)
    with listening(rig.quirky()) as port:
        await rig.start(at(port))
        await until(lambda: rig.messages("GET"))
    # Long enough for its first attempts to be refused.
    await asyncio.sleep(0.1)
    with listening(rig.quirky(), port):
        await until(lambda: len(rig.messages("GET")) == 2)


async def test_progress_keeps_a_call_going_past_its_timeout_although_its_caller_wants_none(rig, reach):
    await rig.start(reach(timeout=0.5, start_timeout=30))
    assert await rig.value("work", seconds=0.7, step=0.02)


@pytest.mark.parametrize(("step", "limit"), [(0.02, r"its max_timeout of 0\.7 s"), (10, r"its timeout of 0\.5 s")])
async def test_a_call_ends_at_the_maximum_or_when_progress_stops(rig, step, limit):
    await rig.start(Target("main", rig.quirky(), timeout=0.5, max_timeout=0.7 if step < 1 else 60))
    with pytest.raises(OutcomeUnknown, match=limit):
        await rig.send("work", seconds=20, step=step)
    assert len(rig.messages("tools/call")) == 1


@pytest.mark.parametrize(
    "habit",
    ["--modern --cursor continues", "--modern --cursor ends", "--modern --cursor refused", "--cursor ends"],
)
async def test_every_item_is_listed_once_whatever_an_empty_cursor_means(rig, habit):
    await rig.start(Target("main", rig.quirky(*habit.split())))
    listings = [rig.catalogs["main"][0]]
    for kind in ("prompts", "resources"):
        listings.append((await rig.pool.send(Permit("main", "", "", {}, 1, f"{kind}/list")))[kind])
    assert [tuple(item["name"] for item in listing) for listing in listings] == [TOOLS] * 3
    assert any(call.get("params", {}).get("cursor") == "" for call in rig.calls()) == ("--modern" in habit)


async def test_a_child_runs_in_its_cwd_and_has_it_as_its_root(rig):
    (folder := rig.folder / "my project").mkdir()
    await rig.start(Target("main", rig.quirky(), cwd=str(folder)))
    seen = await rig.value("look")
    assert seen["cwd"] == str(folder)
    assert seen["roots"] == [{"uri": f"file://{rig.folder}/my%20project", "name": "my project"}]


@pytest.mark.parametrize("era", [(), ("--modern",)])
async def test_a_server_without_a_cwd_is_offered_no_roots(rig, era):
    await rig.start(Target("main", rig.quirky(*era)))
    await rig.send("look")
    assert "roots" not in str([message.get("params") for message in rig.calls()])


async def test_a_modern_server_that_needs_the_roots_gets_them_with_its_state(rig):
    await rig.start(Target("main", rig.quirky("--modern"), cwd=str(rig.folder)))
    roots = [{"uri": rig.folder.as_uri(), "name": rig.folder.name}]
    answered = await rig.value("ask", method="roots/list")
    assert answered == {"inputResponses": {"where": {"roots": roots}}, "requestState": "kept"}
    await rig.send("look")
    calls = [call["params"] for call in rig.messages("tools/call")]
    assert [call["name"] for call in calls] == ["ask", "ask", "look"]
    assert calls[0]["_meta"]["io.modelcontextprotocol/clientCapabilities"] == {"roots": {}}


@pytest.mark.parametrize(("method", "sends"), [("elicitation/create", 1), ("roots/list", MAX_ROUNDS)])
async def test_a_server_that_asks_for_anything_else_or_without_end_is_refused(rig, method, sends):
    await rig.start(Target("main", rig.quirky("--modern"), cwd=str(rig.folder)))
    with pytest.raises(ServerRefused, match="asked for more input"):
        await rig.send("ask", method=method, always=True)
    assert len(rig.messages("tools/call")) == sends


@pytest.mark.slow
async def test_the_sdks_server_takes_the_roots(rig):
    await rig.start(Target("main", MODERN, cwd=str(rig.folder)))
    assert await rig.value("ask") == {"root": rig.folder.as_uri()}
