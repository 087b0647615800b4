"""Govsite beside the FastMCP proxy and ContextForge."""

from collections.abc import Iterator, Mapping

from evals.benchmarks.speed import rivals
from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Door
from evals.benchmarks.speed.echo import NEW, OLD, STREAMED
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.load import CALLERS, Speed, interleave, one_round
from evals.benchmarks.speed.site import Shape, running

GOVSITE, FASTMCP, CONTEXTFORGE = "Govsite", "FastMCP", "ContextForge"
# The same two, in front of a server that streams its replies.
GOVSITE_STREAMED, FASTMCP_STREAMED = "Govsite, streamed", "FastMCP, streamed"
Speeds = Mapping[tuple[str, str], Speed]


async def measure(bench: Bench) -> list[Figure]:
    site = await running(bench)
    streaming = {"echo": {"url": f"{bench.echo}/mcp/{Shape().tools}{STREAMED}"}}
    streamed = await running(bench, Shape(more={"servers": streaming}))
    doors = {
        GOVSITE: site.doors[0],
        FASTMCP: await rivals.fastmcp(bench),
        GOVSITE_STREAMED: streamed.doors[0],
        FASTMCP_STREAMED: await rivals.fastmcp(bench, STREAMED),
        CONTEXTFORGE: await rivals.contextforge(bench),
    }
    # A session for each caller, where a gateway keeps sessions, so that none waits for another's.
    subjects = {
        (name, revision): await bench.clients([door] * CALLERS, revision)
        for revision in (OLD, NEW)
        for name, door in doors.items()
    }
    many = await bench.compare(subjects)
    alone = {subject: clients[:1] for subject, clients in subjects.items()}
    # A lone caller needs no time to get going, and in short rounds the machine's drift falls on all alike.
    one = await interleave(alone, rounds=4 * bench.effort.rounds, seconds=bench.effort.seconds / 8, callers=1)
    direct = await one_round(await bench.clients([Door(url=f"{bench.echo}/mcp/1")]), CALLERS, bench.effort.seconds)
    site.calls_on_record()
    streamed.calls_on_record()
    ceiling = Figure("With no gateway", direct.per_second, "{:,.0f} calls/s", detail="the most that this rig can show")
    return [*score(many, one), ceiling]


def score(many: Speeds, one: Speeds) -> Iterator[Figure]:
    for ours, peer, name, times in (
        (GOVSITE, FASTMCP, f"{FASTMCP} {rivals.FASTMCP}", 2.5),
        (GOVSITE_STREAMED, FASTMCP_STREAMED, f"{FASTMCP} {rivals.FASTMCP} with streamed replies", 2.5),
        (GOVSITE, CONTEXTFORGE, f"{CONTEXTFORGE} {rivals.CONTEXTFORGE}", 10),
    ):
        ratios = {each: many[ours, each].per_second / many[peer, each].per_second for each in (OLD, NEW)}
        quoted = f"{{}} {peer}'s calls/s" if ours == GOVSITE else "{} with streamed replies"
        for revision, ratio in ratios.items():
            yield Figure(
                f"Throughput against {name}, {revision}",
                ratio,
                "{:.2f} times",
                ("at least", times),
                f"{many[ours, revision].per_second:,.0f} against {many[peer, revision].per_second:,.0f} calls/s",
                headline=quoted if revision == min(ratios, key=ratios.__getitem__) else "",
            )
    for ours, peer, replies in ((GOVSITE, FASTMCP, ""), (GOVSITE_STREAMED, FASTMCP_STREAMED, " with streamed replies")):
        for revision in (OLD, NEW):
            own, theirs, third = (one[name, revision].median_ms for name in (ours, peer, CONTEXTFORGE))
            detail = f"{own:.1f} against {theirs:.1f} ms" + ("" if replies else f"; {CONTEXTFORGE} {third:.1f} ms")
            name = f"Latency at 1 caller against {FASTMCP}{replies}, {revision}"
            yield Figure(name, own / theirs, "{:.2f} times", ("at most", 1.5), detail)
