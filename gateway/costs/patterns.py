"""The most that a regular expression can cost for each character of a text, told from its source.

An engine that never backtracks may still follow every position of the pattern at once, and `x{900}` has 900.
An estimate only chooses where the pattern is matched.
"""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"(?P<look>\(\?<?[=!])|(?P<open>\((?:\?:)?)|(?P<close>\))|(?P<reference>\\[1-9k])"
    r"|(?P<repeat>[*+]|\{\s*(?P<least>\d{1,9})\s*(?:,\s*(?P<most>\d{1,9})?\s*)?\})|(?P<idle>[?|^$])"
    r"|\\[pPxu]\{\w{1,40}\}|\\.|\[(?:\\.|[^\\\]\[])*+\]|.",
    re.DOTALL,
)


class Extent(NamedTuple):
    # With counted repeats written out. It is infinite if a look-around is itself repeated, which squares the cost.
    positions: float
    # Those of them that counted repeats add.
    copies: float
    # It has a look-around or a backreference.
    backtracks: bool


@dataclass(slots=True)
class _Part:
    positions: float = 0.0
    backtracks: bool = False


@lru_cache(maxsize=1024)
def extent_of(pattern: str) -> Extent:
    groups, last, written = [_Part()], _Part(), 0
    for token in _TOKEN.finditer(pattern):
        if (kind := token.lastgroup) in ("look", "open"):
            groups.append(_Part(backtracks=kind == "look"))
        elif kind == "repeat":
            times = max(int(token["most"] or token["least"] or 1), 1)
            more = math.inf if last.backtracks else last.positions * (times - 1) if times > 1 else 0
            groups[-1].positions += more
            last.positions += more
        elif kind != "idle":
            closes = kind == "close" and len(groups) > 1
            last, written = groups.pop() if closes else _Part(1.0, kind == "reference"), written + (not closes)
            groups[-1].positions += last.positions
            groups[-1].backtracks |= last.backtracks
    positions = sum(group.positions for group in groups)
    return Extent(max(positions, 1), positions - written, any(group.backtracks for group in groups))
