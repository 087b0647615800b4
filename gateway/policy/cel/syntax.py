"""The tree of a compiled expression. The library gives it only in the wire form of cel.expr.CheckedExpr."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from gateway.policy.cel.wire import fields_of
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
    checked = fields_of(fields_of(serialized)[2][0])
    return node_of(checked[4][0])


def node_of(data: bytes) -> Node:
    number, (body,) = next(item for item in fields_of(data).items() if item[0] > 2)
    fields = fields_of(body)
    match number:
        case 3:
            return Node("constant", value=_constant(fields))
        case 4:
            return Node("variable", fields[1][0].decode().removeprefix("."))
        case 5:
            return Node("has" if any(fields[3]) else "select", fields[2][0].decode(), _nodes(fields[1]))
        case 6:
            return Node("call", fields[2][0].decode(), _nodes(fields[1] + fields[3]))
        case 7:
            return Node("list", children=_nodes(fields[1]))
        case 8:
            entries = map(fields_of, fields[2])
            return Node("map", children=_nodes([part for entry in entries for part in entry[3] + entry[4]]))
        case _:
            parts = _nodes([fields[part][0] for part in (2, 4, 5, 6, 7)])
            return Node("loop", fields[1][0].decode(), parts, fields[3][0].decode())


def _nodes(encoded: list[bytes]) -> tuple[Node, ...]:
    return tuple(map(node_of, encoded))


def _constant(fields: dict[int, list[Any]]) -> Json:
    ((number, (value,)),) = fields.items()
    match number:
        case 1:
            return None
        case 2:
            return bool(value)
        case 3:
            return value - 2**64 if value >= 2**63 else value
        case 5:
            return struct.unpack("<d", value)[0]
        case 6:
            return value.decode()
        case _:
            return value
