"""Other kinds of call, beside the usual read. Each has the same rules and budget. They have no targets."""

import secrets
import sys

from evals.benchmarks.speed import echo
from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.echo import MEASURED
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.load import CALLERS, interleave
from evals.benchmarks.speed.site import Shape, Site, install

READ, STDIO = "A read over HTTP", "A read of a stdio server"
UNATTENDED, ALLOWED = "An unattended write", "A write under an allowance"
_WRITE = {"server": "echo", "mode": "write", "scopes": ["write:echo"]}


async def measure(bench: Bench) -> list[Figure]:
    stdio = {"echo": {"command": [sys.executable, "-P", echo.__file__, "stdio", str(Shape().tools)]}}
    rule = {"name": "unattended", "tools": [MEASURED], "when": "args.amount == 1", "then": "allow"}
    shapes = {
        READ: Shape(),
        STDIO: Shape(more={"servers": stdio}),
        UNATTENDED: Shape(autonomy="act", more={"tools": {MEASURED: _WRITE}, "rules": [rule]}),
        ALLOWED: Shape(more={"tools": {MEASURED: _WRITE | {"allowances": "8h"}}}),
    }
    sites = {kind: await install(bench, shape) for kind, shape in shapes.items()}
    await _give_allowance(sites[ALLOWED])
    for site in sites.values():
        await site.start()
    subjects = {kind: await bench.clients(site.doors[:1]) for kind, site in sites.items()}
    many = await bench.compare(subjects)
    one = await interleave(subjects, rounds=bench.effort.rounds, seconds=bench.effort.seconds / 2, callers=1)
    for kind, site in sites.items():
        _check_record(kind, site)
    return [
        Figure(
            f"{kind}, at {CALLERS} callers",
            speed.per_second,
            "{:,.0f} calls/s",
            detail=f"{speed.per_second / many[READ].per_second:.0%} of the read's; {one[kind].median_ms:.1f} ms alone",
        )
        for kind, speed in many.items()
    ]


async def _give_allowance(site: Site) -> None:
    await site.run("users", "add", "approver", "--group", "approvers", "--password-stdin", stdin=secrets.token_hex())
    terms = ("--tools", MEASURED, "--when", "args.amount == 1", "--for", "8h", "--as", "approver")
    await site.run("allowances", "add", "agent-0000", *terms)


def _check_record(kind: str, site: Site) -> None:
    calls = site.calls_on_record()
    writes = site.count("SELECT count(*) FROM gateway_action WHERE state = 'done'")
    uses = site.count("SELECT coalesce(sum(used), 0) FROM gateway_allowance")
    if (writes, uses) != (calls * (kind in (UNATTENDED, ALLOWED)), calls * (kind == ALLOWED)):
        raise Broken(f"{kind}: {calls} calls left {writes} finished writes, and {uses} uses of an allowance.")
