"""The speed benchmark's judgement: which replies count, which figures miss, and which runs pass."""

import asyncio
import json
import math

import pytest

from evals.benchmarks.speed import load, memory, overload, peers
from evals.benchmarks.speed.client import Broken, check_echo, result_of
from evals.benchmarks.speed.echo import NEW, OLD
from evals.benchmarks.speed.figures import Effort, Figure, table, throughput_kept, verdict
from evals.benchmarks.speed.load import Speed
from evals.benchmarks.speed.overload import Answer

REACHED = Figure("Memory", 150, "{:.0f} MB", ("under", 200), headline="{} resident")
MISSED = Figure("Start", 3.5, "{:.1f} s", ("at most", 3), "slow")
SERVED, REFUSED = Answer(refused=False, served=True, seconds=2), Answer(refused=True, served=False, seconds=0.01)


def missed(figures):
    return [each.name for each in figures if each.missed]


def test_a_full_run_passes_only_if_every_target_is_reached():
    assert verdict([REACHED], Effort(), []) == ("Govsite: 150 MB resident. Targets reached: 1 of 1", 0)
    assert verdict([REACHED, MISSED], Effort(), []) == ("Govsite: 150 MB resident. Targets reached: 1 of 2", 1)
    assert verdict([], Effort(), [])[1] != 0


@pytest.mark.parametrize(
    ("effort", "left_out", "warning"),
    [
        (Effort(), ["scale"], "PARTIAL RUN, without scale"),
        (Effort(rounds=4), [], "SHORTENED RUN"),
        (Effort(seconds=1.9), [], "SHORTENED RUN"),
        (Effort(calls=199_999), [], "SHORTENED RUN"),
    ],
)
def test_a_lesser_run_says_so_and_does_not_pass(effort, left_out, warning):
    headline, status = verdict([REACHED], effort, left_out)
    assert headline.startswith(warning)
    assert status == 3


def test_the_table_marks_a_miss():
    assert table([REACHED, MISSED]).splitlines()[2:] == [
        "| Memory | 150 MB | under 200 MB |  |",
        "| Start | 3.5 s **missed** | at most 3.0 s | slow |",
    ]


@pytest.mark.parametrize(("loaded", "misses"), [(801, False), (800, True), (math.nan, True)])
def test_a_load_must_cost_under_a_fifth(loaded, misses):
    assert throughput_kept("more", baseline=1000, loaded=loaded).missed is misses


@pytest.mark.parametrize("revision", [OLD, NEW])
@pytest.mark.parametrize(
    ("peer", "better", "miss"),
    [
        (peers.FASTMCP, Speed(241, 4), "Throughput against FastMCP 4.2.11,"),
        (peers.FASTMCP_STREAMED, Speed(201, 5), "Throughput against FastMCP 4.2.11 with streamed"),
        (peers.CONTEXTFORGE, Speed(61, 20), "Throughput against ContextForge"),
        (peers.FASTMCP, Speed(240, 3.9), "Latency at 1 caller against FastMCP,"),
        (peers.FASTMCP_STREAMED, Speed(200, 4.9), "Latency at 1 caller against FastMCP with streamed"),
    ],
)
def test_each_peer_must_be_beaten_in_each_revision(revision, peer, better, miss):
    just = {peers.GOVSITE: Speed(600, 6), peers.FASTMCP: Speed(240, 4), peers.CONTEXTFORGE: Speed(60, 20)}
    just |= {peers.GOVSITE_STREAMED: Speed(500, 7.5), peers.FASTMCP_STREAMED: Speed(200, 5)}
    speeds = {(name, each): speed for name, speed in just.items() for each in (OLD, NEW)}
    assert missed(peers.score(speeds, speeds)) == []
    speeds[peer, revision] = better
    [name] = missed(peers.score(speeds, speeds))
    assert name.startswith(miss)
    assert name.endswith(revision)


def test_memory_must_be_both_small_and_flat():
    def misses(samples, peak):
        return missed(memory.score(samples, peak=peak, calls=10, rates=[1]))

    assert misses([100, 104], 199) == []
    assert misses([100, 104], 200) == ["Peak resident memory"]
    assert misses([100, 106], 199) == ["Growth of memory over 10 calls"]


def test_overload_must_be_refused_quickly_and_leave_nobody_unanswered():
    good = [SERVED] * 1000 + [REFUSED] * 50

    def misses(stalled=good, flooded=good):
        return " ".join(missed(overload.score(stalled=stalled, flooded=flooded)))

    assert misses() == ""
    assert "taken in" in misses(stalled=[*good, SERVED])
    assert "twice the capacity" in misses(flooded=[SERVED] * 2000)
    assert "twice the capacity" in misses(flooded=[*good, Answer(refused=True, served=False, seconds=1.1)])
    assert "no answer" in misses(flooded=[*good, Answer(refused=False, served=False, seconds=0)])


@pytest.mark.parametrize(
    "reply",
    [
        {"id": 2, "result": {"content": [{"text": "mine"}]}},
        {"id": 1, "result": {"content": [{"text": "another's"}]}},
        {"id": 1, "result": {"content": [{"text": "mine"}], "isError": True}},
        {"id": 1, "result": {"content": []}},
        {"id": 1, "error": {"code": -32602}},
    ],
)
def test_only_the_echo_of_a_calls_own_text_counts(reply):
    check_echo(result_of(b'{"id": 1, "result": {"content": [{"text": "mine"}]}}', 1), "mine")
    with pytest.raises(Broken):
        check_echo(result_of(json.dumps(reply).encode(), 1), "mine")


def test_subjects_take_turns_and_one_odd_round_does_not_count(monkeypatch):
    order, rates = [], {"a": iter([1, 100, 900, 110]), "b": iter([1, 50, 40, 2])}

    class Subject(str):
        async def echo(self):
            pass

    async def one_round(clients, callers, seconds):
        order.append(clients[0])
        return Speed(next(rates[clients[0]]), 1)

    monkeypatch.setattr(load, "one_round", one_round)
    speeds = asyncio.run(load.interleave({name: [Subject(name)] for name in rates}, rounds=3, seconds=1))
    assert "".join(order) == "ab" + "ab" + "ba" + "ab"
    assert {name: speed.per_second for name, speed in speeds.items()} == {"a": 110, "b": 40}
