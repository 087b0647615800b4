import asyncio
import os
import signal
from dataclasses import replace

import pytest

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent
from gateway.upstreams.stdio import probe
from gateway.upstreams.target import Habits, Target
from tests.upstreams.rig import is_running, until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("choke", ["exits", "exits at the next line", "hangs", "refuses everything"])
async def test_a_child_that_chokes_on_the_probe_is_started_again_without_it_from_then_on(rig, monkeypatch, choke):
    monkeypatch.setattr(probe, "NUDGE_SECONDS", 0.05)
    monkeypatch.setattr(probe, "SILENCE_SECONDS", 0.1 if choke == "hangs" else 1000)
    await rig.start(Target("main", rig.quirky("--choke", choke)))
    os.kill((await rig.value("look"))["pid"], signal.SIGKILL)
    await until(lambda: len(rig.catalogs["main"]) == 2)
    [probed] = rig.messages("server/discover")
    assert not is_running(probed["pid"])
    assert rig.statuses["main"][0] is None
    assert [call["pid"] for call in rig.messages("initialize")].count(probed["pid"]) == (choke == "refuses everything")


async def test_a_child_that_hangs_for_all_of_a_short_start_timeout_is_started_again(rig):
    assert await discover(Target("main", rig.quirky("--choke", "hangs"), start_timeout=1))


@pytest.mark.parametrize("loop", ["as served", "as in a command"])
async def test_a_child_that_is_slow_to_start_is_left_to_it(rig, monkeypatch, loop):
    monkeypatch.setattr(probe, "NUDGE_SECONDS", 0.1)
    monkeypatch.setattr(probe, "SILENCE_SECONDS", 0.4)
    target = Target("main", rig.quirky("--slow", "0.8"), timeout=0.6, start_timeout=30)
    assert await (discover(target) if loop == "as served" else asyncio.to_thread(asyncio.run, discover(target)))
    assert len(rig.messages("server/discover")) == 1
    assert not target.habits.chokes_on_probe


async def test_a_child_that_has_been_upgraded_to_a_modern_revision_is_probed_again(rig):
    target = Target("main", rig.quirky("--modern"), habits=Habits(chokes_on_probe=True))
    assert await discover(target)
    assert not target.habits.chokes_on_probe


async def test_a_start_that_takes_too_long_names_the_key_and_is_not_repeated(rig):
    with pytest.raises(NotSent, match=r"start_timeout of 0\.3 s"):
        await discover(replace(rig.child(shell="exec sleep 100"), start_timeout=0.3))
    assert len(rig.pids()) == 1


async def test_a_call_waits_for_a_start_that_takes_longer_than_a_call_may(rig):
    await rig.start(Target("main", rig.quirky()))
    slow = Target("main", rig.quirky("--slow", "0.7"), timeout=0.5, start_timeout=30, calls_await_start=True)
    rig.pool.configure({"main": slow})
    assert await rig.value("look")
    assert not any(rig.statuses["main"])
