"""Changes to a compiled expression that keep its meaning and bound its cost. Numbers are fields of cel.expr.Expr."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from gateway.policy.cel.syntax import Node, node_of, tree_of
from gateway.policy.cel.wire import encoded, fields_of

_Fields = dict[int, list[Any]]

_CHUNK = 32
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


def with_lookups(serialized: bytes, function: str) -> bytes:
    """The same expression, with `x in lists.a` as `function(x, "lists.a")`, and likewise for the lists of `run`."""
    if any(node.kind == "loop" and {node.name, node.value} & {"lists", "run"} for node in tree_of(serialized).walk()):
        return serialized
    return _rewritten(serialized, "any", "call", partial(_look_up, function=function))


def with_chunks(serialized: bytes) -> bytes:
    """The same expression, with `map` and `filter` gathering into `[full chunks, last chunk]`.

    The library copies the gathered list for each item and frees no copy, which takes 400 MB for 5,000 items.
    """
    return _rewritten(serialized, "any", "loop", _gather_in_chunks)


def _rewritten(data: bytes, message: str, wanted: str, change: Callable[[_Fields], None]) -> bytes:
    fields = fields_of(data)
    for number, inner in _NESTED[message].items():
        fields[number] = [_rewritten(part, inner, wanted, change) for part in fields[number]]
    if message == wanted:
        change(fields)
    return encoded(fields)


def _look_up(call: _Fields, function: str) -> None:
    if call[2] == [b"@in"] and _LONG_LIST.fullmatch(name := _dotted(node_of(call[3][1]))):
        call[2] = [function.encode()]
        call[3][1] = _constant({6: [name.encode()]})


def _dotted(node: Node) -> str:
    if node.kind == "select":
        return f"{_dotted(node.children[0])}.{node.name}"
    return node.name if node.kind == "variable" else ""


def _gather_in_chunks(loop: _Fields) -> None:
    start, step = node_of(loop[4][0]), node_of(loop[6][0])
    # The step is `gathered + [item]`, or `test ? gathered + [item] : gathered`. That of cel.bind is no call.
    if start != Node("list") or step.kind != "call":
        return
    gathered = encoded({4: [encoded({1: loop[3]})]})
    full, last = (_call("_[_]", gathered, _constant({3: [index]})) for index in (0, 1))
    has_room = _call("_<_", _call("size", last), _constant({3: [_CHUNK]}))

    def appending(addition: bytes) -> bytes:
        return _list(
            _call("_?_:_", has_room, full, _call("_+_", full, _list(last))),
            _call("_+_", _call("_?_:_", has_room, last, _list()), _arguments(addition)[1]),
        )

    if step.name == "_+_":
        loop[6] = [appending(loop[6][0])]
    else:
        test, addition, unchanged = _arguments(loop[6][0])
        loop[6] = [_call("_?_:_", test, appending(addition), unchanged)]
    loop[4] = [_list(_list(), _list())]
    loop[7] = [_call("_+_", encoded({6: [encoded({1: [full], 2: [b"flatten"]})]}), last)]


def _arguments(call: bytes) -> list[bytes]:
    return fields_of(fields_of(call)[6][0])[3]


def _call(function: str, *arguments: bytes) -> bytes:
    return encoded({6: [encoded({2: [function.encode()], 3: list(arguments)})]})


def _list(*items: bytes) -> bytes:
    return encoded({7: [encoded({1: list(items)})]})


def _constant(value: _Fields) -> bytes:
    return encoded({3: [encoded(value)]})
