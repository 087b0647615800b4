"""Figures, their targets, and the report."""

import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

_HOLDS = {"at least": operator.ge, "at most": operator.le, "over": operator.gt, "under": operator.lt}


@dataclass(frozen=True, kw_only=True)
class Effort:
    """The defaults are those of a full run."""

    rounds: int = 5
    seconds: float = 2
    calls: int = 200_000

    @property
    def shortened(self) -> bool:
        full = Effort()
        return self.rounds < full.rounds or self.seconds < full.seconds or self.calls < full.calls


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    # A format for the value and the target, such as "{:.2f} s".
    form: str
    target: tuple[Literal["at least", "at most", "over", "under"], float] | None = None
    detail: str = ""
    # How the last line quotes it, if it does, with {} for the value.
    headline: str = ""

    @property
    def missed(self) -> bool:
        return self.target is not None and not _HOLDS[self.target[0]](self.value, self.target[1])

    @property
    def shown(self) -> str:
        return self.form.format(self.value)


def throughput_kept(name: str, *, baseline: float, loaded: float) -> Figure:
    rates = f"{loaded:,.0f} against {baseline:,.0f} calls/s"
    return Figure(f"Throughput with {name}", loaded / baseline, "{:.0%}", ("over", 0.8), rates)


def table(figures: Iterable[Figure]) -> str:
    rows = ["| Figure | Measured | Target | Detail |", "|---|---|---|---|"]
    for each in figures:
        target = f"{each.target[0]} {each.form.format(each.target[1])}" if each.target else ""
        rows.append(f"| {each.name} | {each.shown}{' **missed**' if each.missed else ''} | {target} | {each.detail} |")
    return "\n".join(rows)


def verdict(figures: Sequence[Figure], effort: Effort, left_out: Collection[str]) -> tuple[str, int]:
    """The last line, and the exit status. Only a full run can show that all is reached."""
    scored = [each for each in figures if each.target]
    reached = sum(not each.missed for each in scored)
    sentences = []
    if left_out:
        sentences.append(f"PARTIAL RUN, without {', '.join(left_out)}")
    if effort.shortened:
        sentences.append(f"SHORTENED RUN: {effort.rounds} x {effort.seconds:g} s, {effort.calls:,} calls")
    status = 1 if reached < len(scored) else 3 if sentences or not scored else 0
    if quoted := [each.headline.format(each.shown) for each in figures if each.headline]:
        sentences.append(f"Govsite: {', '.join(quoted)}")
    return ". ".join([*sentences, f"Targets reached: {reached} of {len(scored)}"]), status
