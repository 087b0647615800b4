"""What an expression reads, and what it compares that with, found without evaluating it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gateway.policy.cel.syntax import Node
from gateway.policy.schema.paths import EACH
from gateway.policy.values import Json

# A variable, then field names and `EACH`.
Steps = tuple[str, ...]
Scope = Mapping[str, Steps]

_COMPARISONS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_")
_TEXT_TESTS = ("startsWith", "endsWith", "contains", "matches", "under", "in_domain")


@dataclass(frozen=True, slots=True)
class Read:
    steps: Steps
    # Whether evaluation fails if the last step is missing.
    needed: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    steps: Steps
    constant: Json
    # Whether it asks for this very value, and not for an order or a part.
    exact: bool


def references(tree: Node, *, condition: bool = False) -> Iterator[Read | Comparison]:
    scope = {name: (name,) for name in tree.variables()}
    yield from _found(tree, scope, frozenset())
    if condition and (steps := _steps(tree, scope)):
        yield Comparison(steps, True, exact=False)


def _found(node: Node, scope: Scope, present: frozenset[Steps]) -> Iterator[Read | Comparison]:
    if node.kind != "variable" and (steps := _steps(node, scope) or _tested(node, scope)):
        yield Read(steps, needed=(node.kind == "select" or node.name == "_[_]") and steps not in present)
    if node.kind == "loop":
        over, start, *body = node.children
        yield from _found(over, scope, present)
        yield from _found(start, scope, present)
        inner = {name: steps for name, steps in scope.items() if name not in (node.name, node.value)}
        if items := _steps(over, scope):
            inner[node.name] = (*items, EACH)
        for child in body:
            yield from _found(child, inner, present)
        return
    if node.kind == "call":
        yield from _in_call(node, scope)
    for index, child in enumerate(node.children):
        yield from _found(child, scope, present | _guarding(node, index, scope))


def _in_call(node: Node, scope: Scope) -> Iterator[Read | Comparison]:
    if len(node.children) != 2:
        return
    left, right = node.children
    left_steps, right_steps = _steps(left, scope), _steps(right, scope)
    listed = [item.value for item in right.children if right.kind == "list" and item.kind == "constant"]
    exact = node.name in ("_==_", "_!=_")
    if left_steps and right.kind == "constant" and node.name in (*_COMPARISONS, *_TEXT_TESTS):
        yield Comparison(left_steps, right.value, exact)
    elif right_steps and left.kind == "constant" and node.name in _COMPARISONS:
        yield Comparison(right_steps, left.value, exact)
    elif right_steps and left.kind == "constant" and node.name == "@in":
        yield Comparison((*right_steps, EACH), left.value, exact=True)
    elif left_steps and node.name == "@in":
        yield from (Comparison(left_steps, item, exact=True) for item in listed)
    elif left_steps and node.name == "values":
        yield from (Read((*left_steps, name), needed=False) for name in listed if isinstance(name, str))


def _steps(node: Node, scope: Scope) -> Steps | None:
    if node.kind == "variable":
        return scope.get(node.name)
    if node.kind == "select":
        step = node.name
    elif node.kind == "call" and node.name in ("_[_]", "_[?_]", "_?._") and node.children[1].kind == "constant":
        step = key if isinstance(key := node.children[1].value, str) else EACH
    else:
        return None
    outer = _steps(node.children[0], scope)
    return outer and (*outer, step)


def _tested(node: Node, scope: Scope) -> Steps | None:
    """The field whose presence `has(a.b)` tests."""
    outer = _steps(node.children[0], scope) if node.kind == "has" else None
    return outer and (*outer, node.name)


def _guarding(node: Node, index: int, scope: Scope) -> frozenset[Steps]:
    """What is there whenever this operand matters. In CEL, either side of && and || guards the other."""
    if node.name in ("_&&_", "_||_"):
        return _present_if(node.children[1 - index], node.name == "_&&_", scope)
    if node.name == "_?_:_" and index:
        return _present_if(node.children[0], index == 1, scope)
    return frozenset()


def _present_if(node: Node, answer: bool, scope: Scope) -> frozenset[Steps]:
    if node.name == "!_":
        return _present_if(node.children[0], not answer, scope)
    if node.name in ("_&&_", "_||_"):
        left, right = (_present_if(child, answer, scope) for child in node.children)
        return left | right if answer == (node.name == "_&&_") else left & right
    steps = _tested(node, scope)
    if node.name == "@in" and (outer := _steps(node.children[1], scope)) and isinstance(node.children[0].value, str):
        steps = (*outer, node.children[0].value)
    return frozenset({steps} if steps and answer else ())
