"""Durations as people write them: `90s`, `15m`, `1h30m`, `7d`."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,3})?) *([dhms]) *")
_LONGEST = 3650 * _UNITS["d"]


def parse_duration(text: object) -> float:
    """Seconds. Any number but 0 needs a unit, since `24` could mean hours as well as seconds."""
    written = str(text).strip()
    if written == "0":
        return 0.0
    if not written or _PART.sub("", written):
        raise ValueError(f"{written!r} is not a duration. Write a number and a unit, such as 90s, 15m, 24h or 7d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(written))
    if seconds > _LONGEST:
        raise ValueError(f"{written!r} is longer than the limit of 3650d")
    return seconds


def format_duration(seconds: float) -> str:
    """The largest unit that holds the duration exactly."""
    for unit, size in _UNITS.items():
        if seconds >= size and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"
