"""What a write would change, line by line."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from gateway.policy.values import Json

CONTEXT = 3
MOST_LINES = 400
# Each pass over the lines takes n log n. What is still unmatched after these is shown as removed and added whole.
MOST_PASSES = 4


class Line(NamedTuple):
    # A `gap` is Govsite's own remark. A `heading` is a line of a patch that is no line of a file.
    kind: Literal["same", "removed", "added", "gap", "heading"]
    text: str


def diff(old: Json, new: Json, *, most: int | None = MOST_LINES) -> list[Line]:
    """Empty if nothing changes. Whatever is left out has a `gap` that says so."""
    if not (isinstance(old, str) and isinstance(new, str)):
        old, new = (json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True) for value in (old, new))
    if old == new:
        return []
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = list(_folded(_compared(before, after, MOST_PASSES)))
    shown = [Line(kind, text.removesuffix("\n")) for kind, text in lines[:most]]
    if rest := len(lines) - len(shown):
        shown.append(Line("gap", f"Lines of this comparison that are not shown: {rest:,}"))
    if old and new and old.endswith("\n") != new.endswith("\n"):
        shown.append(Line("gap", f"The line break at the end is {'removed' if old[-1] == chr(10) else 'added'}"))
    return shown


def _compared(old: list[str], new: list[str], passes: int) -> Iterator[Line]:
    """A patience diff, whose time does not depend on what the lines hold, as difflib's does."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    yield from (Line("same", text) for text in old[:start])
    if passes and gone and come and (anchors := _anchors(gone, come)):
        i = j = 0
        for left, right in anchors:
            if left > i or right > j:
                yield from _compared(gone[i:left], come[j:right], passes - 1)
            yield Line("same", gone[left])
            i, j = left + 1, right + 1
        yield from _compared(gone[i:], come[j:], passes - 1)
    else:
        yield from (Line("removed", text) for text in gone)
        yield from (Line("added", text) for text in come)
    yield from (Line("same", text) for text in old[len(old) - end :])


def _shared(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Places of equal lines, rising on both sides. Lines that each side has equally often are the best guide."""
    places: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, lines in enumerate((old, new)):
        for place, text in enumerate(lines):
            places[text][side].append(place)
    guides = [(left, right) for left, right in places.values() if len(left) == len(right)] or places.values()
    return _longest_rising(sorted(pair for left, right in guides for pair in zip(left, right, strict=False)))


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    tops: list[int] = []
    lengths = []
    for _, right in pairs:
        lengths.append(length := bisect_left(tops, right))
        tops[length : length + 1] = [right]
    rising: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tops) - 1 - len(rising):
            rising.append(pair)
    return rising[::-1]


def _folded(lines: Iterator[Line]) -> Iterator[Line]:
    runs = [list(run) for _, run in groupby(lines, lambda line: line.kind == "same")]
    for run in runs:
        head, tail = 0 if run is runs[0] else CONTEXT, 0 if run is runs[-1] else CONTEXT
        if run[0].kind != "same" or (skipped := len(run) - head - tail) < 2:
            yield from run
        else:
            yield from [*run[:head], Line("gap", f"{skipped:,} unchanged lines"), *run[head + skipped :]]
