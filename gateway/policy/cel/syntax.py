"""The tree of a compiled expression, for the checks that read an expression without evaluating it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from gateway.policy.cel.messages import Message, parts_of, unpacked
from gateway.policy.values import Json


@dataclass(frozen=True, slots=True)
class Node:
    """`has` is a tested selection. A loop's children are its range, start, condition, step and result."""

    kind: Literal["constant", "variable", "select", "has", "call", "list", "map", "loop"]
    # The variable, field or function, or the variable that a loop sets for each item.
    name: str = ""
    children: tuple["Node", ...] = ()
    # A constant's value, or the variable in which a loop gathers its result.
    value: Json = None
    id: int = field(default=0, compare=False)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def variables(self) -> frozenset[str]:
        """Those that it takes from outside."""
        if self.kind == "variable":
            return frozenset({self.name})
        found = [child.variables() for child in self.children]
        if self.kind == "loop":
            found[2:] = [
                found[2] - {self.name, self.value},
                found[3] - {self.name, self.value},
                found[4] - {self.value},
            ]
        return frozenset().union(*found)


def tree_of(serialized: bytes) -> Node:
    return _node(unpacked(serialized).expr)


def _node(expr: Message) -> Node:
    return replace(_unnumbered(expr), id=expr.id)


def _unnumbered(expr: Message) -> Node:
    children = tuple(map(_node, parts_of(expr)))
    match expr.WhichOneof("expr_kind"):
        case "const_expr":
            kind = expr.const_expr.WhichOneof("constant_kind")
            return Node("constant", value=None if kind == "null_value" else getattr(expr.const_expr, kind))
        case "ident_expr":
            return Node("variable", expr.ident_expr.name.removeprefix("."))
        case "select_expr":
            return Node("has" if expr.select_expr.test_only else "select", expr.select_expr.field, children)
        case "call_expr":
            return Node("call", expr.call_expr.function, children)
        case "list_expr":
            return Node("list", children=children)
        case "struct_expr":
            return Node("map", children=children)
        case _:
            return Node("loop", expr.comprehension_expr.iter_var, children, expr.comprehension_expr.accu_var)
