"""Govsite's speed, beside its peers and under strain. docs/benchmarks.md has the method."""

import argparse
import math
import resource
import sys
import time
import traceback

import uvloop

from evals.benchmarks.speed import (
    held,
    indexing,
    kinds,
    memory,
    overload,
    peers,
    postgresql,
    ready,
    saving,
    scale,
    stalls,
    waiting,
)
from evals.benchmarks.speed.bench import open_bench
from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.figures import Effort, Figure, table, verdict

PARTS = {
    "peers": peers.measure,
    "kinds": kinds.measure,
    "ready": ready.measure,
    "memory": memory.measure,
    "scale": scale.measure,
    "save-growth": saving.measure_growth,
    "saving": saving.measure,
    "waiting": waiting.measure,
    "held": held.measure,
    "overload": overload.measure,
    "stalls": stalls.measure,
    "postgresql": postgresql.measure,
    "indexing": indexing.measure,
}
# The overload part holds thousands of connections.
OPEN_FILES = 65_536


def main() -> int:
    parts, effort = _arguments()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, OPEN_FILES), most))
    figures: list[Figure] = []
    for part in parts:
        print(f"Measuring {part}", end="", file=sys.stderr, flush=True)
        began = time.monotonic()
        figures += uvloop.run(_measure(part, effort))
        print(f": {time.monotonic() - began:.0f} s", file=sys.stderr)
    headline, status = verdict(figures, effort, [part for part in PARTS if part not in parts])
    print(f"{table(figures)}\n\n{headline}")
    return status


async def _measure(part: str, effort: Effort) -> list[Figure]:
    """A part that breaks is a miss, and does not cost the others' figures."""
    try:
        async with open_bench(effort) as bench:
            return await PARTS[part](bench)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        print("", cause if isinstance(cause, Broken) else traceback.format_exc(), sep="\n", file=sys.stderr)
        return [Figure(f"Faults that stopped `{part}`", 1, "{}", ("at most", 0), "see standard error")]


def _arguments() -> tuple[list[str], Effort]:
    full = Effort()
    parser = argparse.ArgumentParser(prog="python -m evals.benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default all")
    parser.add_argument("--rounds", type=int, default=full.rounds, help="for each subject; default %(default)s")
    parser.add_argument("--seconds", type=float, default=full.seconds, help="of one round; default %(default)s")
    parser.add_argument("--calls", type=int, default=full.calls, help="for memory and scale; default %(default)s")
    given = parser.parse_args()
    if unknown := [part for part in given.parts if part not in PARTS]:
        parser.error(f"There is no part named {unknown[0]}. Choose from {', '.join(PARTS)}.")
    if given.rounds < 1 or not 0 < given.seconds < math.inf or given.calls < 100:
        parser.error("Give at least 1 round, more than 0 seconds and at least 100 calls.")
    parts = [part for part in PARTS if part in given.parts or not given.parts]
    return parts, Effort(rounds=given.rounds, seconds=given.seconds, calls=given.calls)


if __name__ == "__main__":
    sys.exit(main())
