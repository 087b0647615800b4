"""Names and globs, by which a guard selects tools and servers. No name can hold a glob's special characters."""

import re
from fnmatch import translate
from functools import lru_cache

_SPECIAL = re.compile(r"[*?\[\]!]")


def is_glob(selector: str) -> bool:
    return bool(_SPECIAL.search(selector))


def literal_start(selector: str) -> str:
    """Every name that it selects begins with this."""
    return _SPECIAL.split(selector, maxsplit=1)[0]


def selects(selectors: tuple[str, ...], name: str) -> bool:
    # A request for resources or prompts has a colon in its name. It is no tool, and only its server selects it.
    return name in selectors or (":" not in name and any(glob.match(name) for glob in _globs(selectors)))


@lru_cache(maxsize=4096)
def _globs(selectors: tuple[str, ...]) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(translate(selector)) for selector in selectors if is_glob(selector))
