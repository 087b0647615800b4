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
# By function, the operands that may be null.
_TAKING_NULL = {
    **dict.fromkeys(("_==_", "_!=_", "orValue", "or", "optional.of", "optional.ofNonZeroValue"), (0, 1)),
    **dict.fromkeys(("@in", "type", "dyn", "links", "domains", "hasValue", "value"), (0,)),
    "_?_:_": (1, 2),
}
# A last step, which says of the place before it that it is not null. No argument's name can hold a NUL here.
_NOT_NULL = "\0"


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
    outermost = _outermost(tree)
    for node, scope, present in _walk(tree, outermost, frozenset()):
        if node.kind != "variable" and (steps := _steps(node, scope) or _tested(node, scope)):
            yield Read(steps, needed=(node.kind == "select" or node.name == "_[_]") and steps not in present)
        if node.kind == "call":
            yield from _in_call(node, scope)
    if condition and (steps := _steps(tree, outermost)):
        yield Comparison(steps, True, exact=False)


def values_needed(tree: Node, *, whole: bool) -> Iterator[Steps]:
    """The places where a null makes evaluation fail. With `whole`, the expression must not give null either."""
    outermost = _outermost(tree)
    if whole and (steps := _source(tree, outermost)):
        yield steps
    for node, scope, present in _walk(tree, outermost, frozenset()):
        for index, child in enumerate(node.children):
            steps = _source(child, scope) if _refuses_null(node, index) else None
            if steps and (*steps, _NOT_NULL) not in present | _guarding(node, index, scope):
                yield steps


def _outermost(tree: Node) -> Scope:
    return {name: (name,) for name in tree.variables()}


def _walk(node: Node, scope: Scope, present: frozenset[Steps]) -> Iterator[tuple[Node, Scope, frozenset[Steps]]]:
    """Each node, with what its variables stand for, and what is known to be there whenever it matters."""
    yield node, scope, present
    inner = scope
    if node.kind == "loop":
        inner = {name: steps for name, steps in scope.items() if name not in (node.name, node.value)}
        if items := _steps(node.children[0], scope):
            inner[node.name] = (*items, EACH)
    for index, child in enumerate(node.children):
        yield from _walk(child, inner if index > 1 else scope, present | _guarding(node, index, scope))


def _refuses_null(node: Node, index: int) -> bool:
    if node.kind == "call":
        return index not in _TAKING_NULL.get(node.name, ())
    return node.kind in ("select", "has") or (node.kind == "loop" and index == 0)


def _source(node: Node, scope: Scope) -> Steps | None:
    """The place whose null it gives. `orValue` stands in only for what is missing."""
    return _steps(node.children[0] if node.kind == "call" and node.name == "orValue" else node, scope)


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
    if node.kind == "call" and node.name in ("_==_", "_!=_"):
        return _not_null_if(node, answer == (node.name == "_==_"), scope)
    steps = _tested(node, scope)
    if node.name == "@in" and (outer := _steps(node.children[1], scope)) and isinstance(node.children[0].value, str):
        steps = (*outer, node.children[0].value)
    return frozenset({steps} if steps and answer else ())


def _not_null_if(comparison: Node, equal: bool, scope: Scope) -> frozenset[Steps]:
    found: set[Steps] = set()
    for side, other in (comparison.children, comparison.children[::-1]):
        typed = side.kind == "call" and side.name == "type"
        value = side.children[0] if typed else side
        if other.kind != ("variable" if typed else "constant") or not (steps := _source(value, scope)):
            continue
        if equal != (other.name == "null_type" if typed else other.value is None):
            found.add((*steps, _NOT_NULL))
            # What is missing would have given null too.
            if value.name == "orValue" and value.children[1:] == (Node("constant"),):
                found.update(steps[:end] for end in range(1, len(steps) + 1))
    return frozenset(found)
