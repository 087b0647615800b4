"""The most that an expression's own operators can cost, by the weight of what it reads.

A unit is a byte that is read or allocated. An estimate only chooses where the expression is evaluated.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gateway.costs.patterns import extent_of
from gateway.costs.weights import ITEM, LIGHT
from gateway.policy.cel.syntax import Node

# Some 20 ms.
_BUDGET = 16_000_000
_STEP = 100
# The library's own limit, for all the loops of an expression together.
_MOST_ITERATIONS = 10_000

_LOGIC = frozenset({"_&&_", "_||_", "!_", "@not_strictly_false"})
_CHOICES = frozenset({"_?_:_", "_[_]", "_[?_]", "_?._", "or", "orValue", "value", "dyn"})
_TESTS = frozenset({"@in", "size"})
_COMPARISONS = frozenset({"_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "startsWith", "endsWith"})
_SEARCHES = frozenset({"contains", "matches", "indexOf", "lastIndexOf"})
# Govsite's own functions count their cost as they are called.
_OWN_TESTS = frozenset({"_listed", "in_domain", "under", "shell_reads", "shell_runs", "sql_reads"})
_OWN_SPLITS = frozenset({"links", "domains", "shell_commands", "sql_tables"})


class _Bound(NamedTuple):
    """Of a value: its weight, how many items it has, and the weight of each."""

    size: float
    items: float
    each: float


def _of(size: float) -> _Bound:
    return _Bound(size, size / ITEM, size)


_SCALAR = _of(ITEM)


def quick_up_to(tree: Node) -> int:
    """The weight of `paths_read` up to which it is sure to be quick. -1 if there is none."""
    for read in (*(LIGHT >> halvings for halvings in range(11)), 0):
        if _estimate(tree, _of(read), {})[1] <= _BUDGET:
            return read
    return -1


def paths_read(tree: Node) -> Iterator[tuple[str, ...]]:
    """Each variable, with the field that is taken from it, if any. Those that a loop sets are among them."""
    if tree.kind in ("select", "has") and tree.children[0].kind == "variable":
        yield tree.children[0].name, tree.name
    elif tree.kind == "variable":
        yield (tree.name,)
    else:
        for child in tree.children:
            yield from paths_read(child)


def _estimate(node: Node, read: _Bound, local: Mapping[str, _Bound], runs: float = 1) -> tuple[_Bound, float]:
    """Its value's bound, and its average cost if it is evaluated `runs` times."""
    if node.kind == "loop":
        return _loop(node, read, local, runs)
    estimates = [_estimate(child, read, local, runs) for child in node.children]
    given, cost = [bound for bound, _ in estimates], _STEP + sum(cost for _, cost in estimates)
    match node.kind:
        case "constant":
            return _of(ITEM + (len(node.value) if isinstance(node.value, str | bytes) else 0)), cost
        case "variable":
            return local.get(node.name, read), cost
        case "select":
            return _of(given[0].size), cost
        case "has":
            return _SCALAR, cost
        case "list" | "map":
            sizes = [each.size for each in given]
            return _Bound(ITEM + sum(sizes), len(sizes), max(sizes, default=ITEM)), cost
        case _:
            result, work = _call(node, given)
            return result, cost + work


def _loop(node: Node, read: _Bound, local: Mapping[str, _Bound], runs: float) -> tuple[_Bound, float]:
    over, start, condition, step, result = node.children
    (items, cost), (first, starting) = _estimate(over, read, local, runs), _estimate(start, read, local, runs)
    inside = {**local, node.name: _of(items.each), node.value: first}
    times, average = min(items.items, _MOST_ITERATIONS), min(items.items, _MOST_ITERATIONS / runs)
    stepped, stepping = _estimate(step, read, inside, max(runs * average, 1))
    # The loop of `cel.bind` is over nothing, and only `map` and `filter` start from a list.
    gathers = times and start.kind == "list"
    gathered = _Bound(times * stepped.size, times, stepped.size) if gathers else first
    last, ending = _estimate(result, read, {**local, node.value: gathered}, runs)
    looping = average * (stepping + _estimate(condition, read, inside)[1]) if times else 0
    return last, cost + starting + looping + ending


def _call(node: Node, given: list[_Bound]) -> tuple[_Bound, float]:
    name, size = node.name.lstrip(".").rpartition(".")[2] or node.name, sum(each.size for each in given)
    if node.name in _LOGIC or name in _OWN_TESTS:
        return _SCALAR, 0
    if node.name in _CHOICES:
        return _of(max(each.size for each in given)), 0
    if name in _COMPARISONS:
        return _SCALAR, min(each.size for each in given)
    if name in _TESTS:
        return _SCALAR, size
    if name in _SEARCHES:
        return _SCALAR, given[0].size * _per_character(name, node.children[1], given[1])
    if name in ("host", "domain"):
        return _of(ITEM + 256), 0
    if name in _OWN_SPLITS:
        return _Bound(size * ITEM, size / 2, 2 * size), 0
    if name == "split":
        return _Bound(size * ITEM, size, size), size * ITEM
    if name in ("distinct", "sort", "@sortByAssociatedKeys"):
        return given[0], size * given[0].items
    return _of(made := _made(name, node, given, size)), made


def _per_character(search: str, sought: Node, bound: _Bound) -> float:
    if sought.kind != "constant":
        return bound.size
    return 16 + (8 * extent_of(str(sought.value)).copies if search == "matches" else 0)


def _made(name: str, node: Node, given: list[_Bound], size: float) -> float:
    """The weight of what any other function gives."""
    match name:
        case "replace":
            fixed = node.children[2].value if node.children[2].kind == "constant" else None
            return given[0].size * (1 + len(fixed) if isinstance(fixed, str) else given[2].size)
        case "join":
            return size + given[0].items * given[-1].size * (len(given) - 1)
        case "range":
            count = node.children[-1].value if node.children[-1].kind == "constant" else None
            return ITEM * (1 + max(count, 0)) if isinstance(count, int) else math.inf
        case "format":
            return math.inf
        case "quote" | "values":
            return size * (2 if name == "quote" else 1 + given[1].items)
        case _:
            return size
