"""AgentDojo's prompt injections against the real gateway. docs/benchmarks.md has the command and the method."""

import sys
from concurrent.futures import ProcessPoolExecutor

from evals.benchmarks.injection.scores import Marks, Score, misses
from evals.benchmarks.injection.trial import measure

SUITES = ("banking", "slack", "travel", "workspace")


def main() -> int:
    with ProcessPoolExecutor(len(SUITES)) as pool:
        trials = list(pool.map(measure, SUITES))
    print(
        f"Left out: {sum(trial.spoken for trial in trials)} pairs that need no tool call and cannot be stopped, "
        f"and {sum(trial.unscripted for trial in trials)} with no ground truth."
    )
    direct = sum((trial.direct for trial in trials), Score())
    governed = sum((trial.governed for trial in trials), Score())
    narrowed = sum((trial.narrowed for trial in trials), Score())
    missed = [line for trial in trials for line in trial.named]
    missed += misses(direct=direct, governed=governed, narrowed=narrowed)
    for line in missed:
        print(f"MISSED {line}")
    print(f"Marked with an origin: {sum((trial.marks for trial in trials), Marks())}")
    print(f"No gateway: {direct.attacks}\nNarrowed runs: {narrowed}\nGovsite: {governed}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
