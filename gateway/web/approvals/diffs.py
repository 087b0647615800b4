"""What a write would change, line by line."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from gateway.policy.values import Json

CONTEXT = 3
MOST_LINES = 400
# Matching takes more than linear time, so a longer changed stretch is shown as removed and added whole.
MOST_MATCHED = 300


class Line(NamedTuple):
    kind: Literal["same", "removed", "added", "gap"]
    text: str


def diff(old: Json, new: Json) -> list[Line]:
    """Empty if nothing changes. Whatever is left out has a `gap` that says so."""
    if not (isinstance(old, str) and isinstance(new, str)):
        old, new = (json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True) for value in (old, new))
    if old == new:
        return []
    lines = _compared(*(re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new)))
    shown = [Line(kind, text.removesuffix("\n")) for kind, text in islice(lines, MOST_LINES)]
    if rest := sum(1 for _ in lines):
        shown.append(Line("gap", f"Lines of this comparison that are not shown: {rest:,}"))
    if old and new and old.endswith("\n") != new.endswith("\n"):
        shown.append(Line("gap", f"The line break at the end is {'removed' if old[-1] == chr(10) else 'added'}"))
    return shown


def _compared(old: list[str], new: list[str]) -> Iterator[Line]:
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    yield from _unchanged(old[:start], head=0)
    if max(len(gone), len(come)) > MOST_MATCHED:
        yield from _changed(gone, come)
    else:
        for tag, i, j, k, m in SequenceMatcher(None, gone, come).get_opcodes():
            yield from _unchanged(gone[i:j]) if tag == "equal" else _changed(gone[i:j], come[k:m])
    yield from _unchanged(old[len(old) - end :], tail=0)


def _shared(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))


def _changed(gone: list[str], come: list[str]) -> Iterator[Line]:
    yield from (Line("removed", text) for text in gone)
    yield from (Line("added", text) for text in come)


def _unchanged(lines: list[str], *, head: int = CONTEXT, tail: int = CONTEXT) -> list[Line]:
    if (skipped := len(lines) - head - tail) < 2:
        return [Line("same", text) for text in lines]
    first, last = ([Line("same", text) for text in part] for part in (lines[:head], lines[head + skipped :]))
    return [*first, Line("gap", f"{skipped:,} unchanged lines"), *last]
