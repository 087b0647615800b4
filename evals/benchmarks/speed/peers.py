"""Govsite beside the FastMCP proxy and ContextForge."""

from collections.abc import Iterator, Mapping

from evals.benchmarks.speed import rivals
from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Door
from evals.benchmarks.speed.echo import NEW, OLD
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.load import CALLERS, Speed, interleave, one_round
from evals.benchmarks.speed.site import running

GOVSITE, FASTMCP, CONTEXTFORGE = "Govsite", "FastMCP", "ContextForge"
Speeds = Mapping[tuple[str, str], Speed]


async def measure(bench: Bench) -> list[Figure]:
    site = await running(bench)
    doors = {
        GOVSITE: site.doors[0],
        FASTMCP: await rivals.fastmcp(bench),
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
    one = await interleave(alone, rounds=bench.effort.rounds, seconds=bench.effort.seconds / 2, callers=1)
    direct = await one_round(await bench.clients([Door(url=f"{bench.echo}/mcp/1")]), CALLERS, bench.effort.seconds)
    site.calls_on_record()
    ceiling = Figure("With no gateway", direct.per_second, "{:,.0f} calls/s", detail="the most that this rig can show")
    return [*score(many, one), ceiling]


def score(many: Speeds, one: Speeds) -> Iterator[Figure]:
    for peer, version, times in ((FASTMCP, rivals.FASTMCP, 1.5), (CONTEXTFORGE, rivals.CONTEXTFORGE, 10)):
        ratios = {each: many[GOVSITE, each].per_second / many[peer, each].per_second for each in (OLD, NEW)}
        for revision, ratio in ratios.items():
            yield Figure(
                f"Throughput against {peer} {version}, {revision}",
                ratio,
                "{:.2f} times",
                ("at least", times),
                f"{many[GOVSITE, revision].per_second:,.0f} against {many[peer, revision].per_second:,.0f} calls/s",
                headline=f"{{}} {peer}'s calls/s" if revision == min(ratios, key=ratios.__getitem__) else "",
            )
    for revision in (OLD, NEW):
        ours, theirs, third = (one[name, revision].median_ms for name in (GOVSITE, FASTMCP, CONTEXTFORGE))
        detail = f"{ours:.1f} against {theirs:.1f} ms; {CONTEXTFORGE} {third:.1f} ms"
        name = f"Latency at 1 caller against {FASTMCP}, {revision}"
        yield Figure(name, ours / theirs, "{:.2f} times", ("at most", 1.5), detail)
