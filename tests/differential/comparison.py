"""Where two JSON values differ."""

import re

_ABSENT = object()


def mismatches(direct, through, varying=(), path=""):
    """One line for each place. Text that matches a pattern in `varying` may differ, if it is there on both sides."""
    if isinstance(direct, dict) and isinstance(through, dict):
        if path.endswith(".properties") and set(direct) == set(through) and list(direct) != list(through):
            # A model writes arguments in the order in which it reads them.
            yield f"{path}: in another order through Govsite"
        for key in direct | through:
            yield from mismatches(direct.get(key, _ABSENT), through.get(key, _ABSENT), varying, f"{path}.{key}")
    elif isinstance(direct, list) and isinstance(through, list) and len(direct) == len(through):
        for index, pair in enumerate(zip(direct, through, strict=True)):
            yield from mismatches(*pair, varying, f"{path}[{index}]")
    elif _comparable(direct, varying) != _comparable(through, varying):
        yield f"{path}: {_shown(direct)} directly, {_shown(through)} through Govsite"


def _comparable(value, varying):
    if isinstance(value, str) and varying:
        return re.split("|".join(varying), value), "text"
    # Python holds that True == 1.
    return value, isinstance(value, bool)


def _shown(value):
    return "nothing" if value is _ABSENT else ascii(value)[:300]
