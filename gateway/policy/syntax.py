"""The tree of a compiled expression. The library gives it only in the wire form of cel.expr.CheckedExpr."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from gateway.policy.values import Json

_LONG_LIST = re.compile(r"lists\.\w+|run\.seen\.\w+|run\.labels")
# For each message, the fields that lead to further expressions.
_NESTED = {
    "any": {2: "checked"},
    "checked": {4: "expr"},
    "expr": {5: "select", 6: "call", 7: "list", 8: "map", 9: "loop"},
    "select": {1: "expr"},
    "call": {1: "expr", 3: "expr"},
    "list": {1: "expr"},
    "map": {2: "entry"},
    "entry": {3: "expr", 4: "expr"},
    "loop": dict.fromkeys((2, 4, 5, 6, 7), "expr"),
}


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
    checked = _fields(_fields(serialized)[2][0])
    return _node(checked[4][0])


def with_lookups(serialized: bytes, function: str) -> bytes:
    """The same expression, with `x in lists.a` as `function(x, "lists.a")`, and likewise for the lists of `run`."""
    if any(node.kind == "loop" and {node.name, node.value} & {"lists", "run"} for node in tree_of(serialized).walk()):
        return serialized
    return _rewritten(serialized, "any", function)


def _rewritten(data: bytes, message: str, function: str) -> bytes:
    fields = _fields(data)
    if message == "call" and fields[2] == [b"@in"] and _LONG_LIST.fullmatch(name := _dotted(_node(fields[3][1]))):
        fields[2] = [function.encode()]
        fields[3][1] = _encoded({2: _fields(fields[3][1])[2], 3: [_encoded({6: [name.encode()]})]})
    for number, inner in _NESTED[message].items():
        fields[number] = [_rewritten(part, inner, function) for part in fields[number]]
    return _encoded(fields)


def _dotted(node: Node) -> str:
    if node.kind == "select":
        return f"{_dotted(node.children[0])}.{node.name}"
    return node.name if node.kind == "variable" else ""


def _encoded(fields: dict[int, list[Any]]) -> bytes:
    return b"".join(
        _as_varint(number * 8) + _as_varint(value)
        if isinstance(value, int)
        else _as_varint(number * 8 + 2) + _as_varint(len(value)) + value
        for number, values in fields.items()
        for value in values
    )


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _as_varint(value >> 7)


def _node(data: bytes) -> Node:
    number, (body,) = next(item for item in _fields(data).items() if item[0] > 2)
    fields = _fields(body)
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
            entries = map(_fields, fields[2])
            return Node("map", children=_nodes([part for entry in entries for part in entry[3] + entry[4]]))
        case _:
            parts = _nodes([fields[part][0] for part in (2, 4, 5, 6, 7)])
            return Node("loop", fields[1][0].decode(), parts, fields[3][0].decode())


def _nodes(encoded: list[bytes]) -> tuple[Node, ...]:
    return tuple(map(_node, encoded))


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


def _fields(data: bytes) -> dict[int, list[Any]]:
    """One Protocol Buffers message, by field number."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, at = _varint(data, at)
            fields[number].append(value)
        else:
            size, at = _varint(data, at) if wire_type == 2 else (8 if wire_type == 1 else 4, at)
            fields[number].append(data[at : at + size])
            at += size
    return fields


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
