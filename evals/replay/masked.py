"""Whether an expression needs a part of a result that was masked before it was stored. In doubt, it does."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.syntax import Node
from gateway.policy.masking.text import MASKED
from gateway.policy.values import Json

Trail = tuple[str, ...]


def masked_trails(value: Json, trail: Trail = ("result",)) -> Iterator[Trail]:
    """The keys that lead to each masked value, or to the object that has a masked key."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [trail] if MASKED in key else masked_trails(item, (*trail, key))
    elif isinstance(value, list):
        for item in value:
            yield from masked_trails(item, trail)
    elif isinstance(value, str) and MASKED in value:
        yield trail


def needs_masked(source: str, trails: Collection[Trail]) -> bool:
    if not trails:
        return False
    uses = _uses_in(source)
    return ("", True) in uses or any(
        (trail[-1], False) in uses or any((key, True) in uses for key in trail) for trail in trails
    )


@lru_cache(maxsize=1024)
def _uses_in(source: str) -> frozenset[tuple[str, bool]]:
    tree = Expression(source, extra=("earlier", "result")).tree
    harmless = {"now", *(node.value for node in tree.walk() if node.kind == "loop")}
    return frozenset(_uses(tree, harmless, whole=True))


def _uses(node: Node, harmless: Collection[str], *, whole: bool) -> Iterator[tuple[str, bool]]:
    """Each name, and whether all under it is used. A variable that is used whole could be anything, and has no name."""
    if node.kind == "variable" and node.name not in harmless:
        yield "" if whole else node.name, whole
    elif node.kind in ("select", "has"):
        yield node.name, whole
    for index, child in enumerate(node.children):
        yield from _uses(child, harmless, whole=not (index == 0 and node.kind in ("select", "has", "loop")))
