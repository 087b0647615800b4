"""A score over the latest runs, as the points of an SVG chart. Coordinates are percentages, so it fits any width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from evals.models import EvalRun

MOST_RUNS = 40


@dataclass(frozen=True, slots=True)
class Point:
    run: EvalRun
    score: float
    x: float

    @property
    def y(self) -> float:
        return round(100 * (1 - self.score), 2)


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    # Oldest first. A run without this score leaves a gap.
    points: list[Point]
    # The newest run's own, which an earlier run's must not stand in for.
    score: float | None = None

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


def chart(title: str, newest_first: Sequence[EvalRun], score_of: Callable[[EvalRun], float | None]) -> Chart:
    width = 100 / max(len(newest_first), 1)
    scored = ((place, run, score_of(run)) for place, run in enumerate(reversed(newest_first)))
    points = [Point(run, score, round((place + 0.5) * width, 2)) for place, run, score in scored if score is not None]
    return Chart(title, points, score_of(newest_first[0]) if newest_first else None)
