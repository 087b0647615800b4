"""What ten times as much of each thing costs."""

import asyncio
from dataclasses import replace

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.figures import Figure, throughput_kept
from evals.benchmarks.speed.site import Shape, running

FACTOR = 10


async def measure(bench: Bench) -> list[Figure]:
    usual, past = Shape(), bench.effort.calls
    few, many = usual.agents, usual.agents * FACTOR
    shapes = {
        "baseline": usual,
        "tools": replace(usual, tools=usual.tools * FACTOR),
        "rules": replace(usual, rules=usual.rules * FACTOR),
        "agents": replace(usual, agents=many),
        "log": replace(usual, past=past),
        "run": replace(usual, past=past, own_past=True),
        # Apart from the baseline, whose log must stay a tenth of the large one.
        "few calling": usual,
    }
    async with asyncio.TaskGroup() as group:
        starting = {name: group.create_task(running(bench, shape)) for name, shape in shapes.items()}
    sites = {name: task.result() for name, task in starting.items()}
    doors = {name: site.doors[:1] for name, site in sites.items()}
    doors |= {"few calling": sites["few calling"].doors, "many calling": sites["agents"].doors}
    speeds = await bench.compare({name: await bench.clients(each) for name, each in doors.items()})
    calls = {name: site.calls_on_record() for name, site in sites.items()}

    def kept(name: str, subject: str, baseline: str = "baseline") -> Figure:
        return throughput_kept(name, baseline=speeds[baseline].per_second, loaded=speeds[subject].per_second)

    # The baseline fills as it is measured, so a quick gateway or a long run needs a larger --calls.
    ended = f"{min(calls['log'], calls['run']):,} against {calls['baseline']:,} calls at the end"
    larger = min(calls["log"], calls["run"]) / calls["baseline"]
    return [
        kept(f"{shapes['tools'].tools:,} tools, against {usual.tools}", "tools"),
        kept(f"{shapes['rules'].rules} rules, against {usual.rules}", "rules"),
        kept(f"{many} agents in the policy, against {few}", "agents"),
        kept(f"{few} agents calling in turn, against 1", "few calling"),
        kept(f"{many} agents calling in turn, against {few}", "many calling", "few calling"),
        kept(f"{2 * past:,} earlier entries in the log", "log"),
        kept(f"{past:,} earlier calls in the run and budget window", "run"),
        Figure("Size of that log and run, against the baseline's", larger, "{:.1f} times", ("at least", FACTOR), ended),
    ]
