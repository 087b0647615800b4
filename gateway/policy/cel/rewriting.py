"""Changes to a compiled expression that keep its meaning and bound its cost."""

import re
from collections.abc import Iterator

from gateway.policy.cel.messages import Expr, Message, packed, parts_of, unpacked

_CHUNK = 32
_LONG_LIST = re.compile(r"lists\.\w+|run\.seen\.\w+|run\.labels")


def with_lookups(serialized: bytes, function: str) -> bytes:
    """The same expression, with `x in lists.a` as `function(x, "lists.a")`, and likewise for the lists of `run`."""
    checked = unpacked(serialized)
    if any({loop.iter_var, loop.accu_var} & {"lists", "run"} for loop in _each(checked.expr, "comprehension_expr")):
        return serialized
    for call in _each(checked.expr, "call_expr"):
        if call.function == "@in" and _LONG_LIST.fullmatch(name := _dotted(call.args[1])):
            call.function = function
            call.args[1].CopyFrom(_constant(string_value=name))
    return packed(checked)


def with_chunks(serialized: bytes) -> bytes:
    """The same expression, with `map` and `filter` gathering into `[full chunks, last chunk]`.

    The library copies the gathered list for each item and frees no copy, which takes 400 MB for 5,000 items.
    """
    checked = unpacked(serialized)
    for loop in _each(checked.expr, "comprehension_expr"):
        if _gathers_a_list(loop):
            _gather_in_chunks(loop)
    return packed(checked)


def only_part(serialized: bytes, part_id: int, discarded: bool) -> bytes:
    """The part with this id, as an expression of its own. If its value is `discarded`, it gives 1 or fails."""
    checked = unpacked(serialized)
    waiting = [checked.expr]
    while (found := waiting.pop()).id != part_id:
        waiting += parts_of(found)
    part = Expr()
    part.CopyFrom(found)
    checked.expr.CopyFrom(_call("size", _list(part)) if discarded else part)
    return packed(checked)


def _each(expr: Message, kind: str) -> Iterator[Message]:
    """Innermost first, so that a change is made before what holds it is copied."""
    for part in parts_of(expr):
        yield from _each(part, kind)
    if expr.HasField(kind):
        yield getattr(expr, kind)


def _dotted(expr: Message) -> str:
    if expr.HasField("select_expr") and not expr.select_expr.test_only:
        return f"{_dotted(expr.select_expr.operand)}.{expr.select_expr.field}"
    return str(expr.ident_expr.name).removeprefix(".")


def _gathers_a_list(loop: Message) -> bool:
    """Its step is then `gathered + [item]`, or `test ? gathered + [item] : gathered`. That of cel.bind is no call."""
    starts_empty = loop.accu_init.HasField("list_expr") and not loop.accu_init.list_expr.elements
    return bool(starts_empty and loop.loop_step.HasField("call_expr"))


def _gather_in_chunks(loop: Message) -> None:
    gathered = Expr(ident_expr=Expr.Ident(name=loop.accu_var))
    full, last = (_call("_[_]", gathered, _constant(int64_value=index)) for index in (0, 1))
    has_room = _call("_<_", _call("size", last), _constant(int64_value=_CHUNK))

    step = loop.loop_step
    addition = step if step.call_expr.function == "_+_" else step.call_expr.args[1]
    addition.CopyFrom(
        _list(
            _call("_?_:_", has_room, full, _call("_+_", full, _list(last))),
            _call("_+_", _call("_?_:_", has_room, last, _list()), addition.call_expr.args[1]),
        )
    )
    # The id leads to the type and overload that were checked, and this step gives another type.
    step.ClearField("id")
    loop.accu_init.CopyFrom(_list(_list(), _list()))
    loop.result.CopyFrom(_call("_+_", Expr(call_expr=Expr.Call(target=full, function="flatten")), last))


def _call(function: str, *arguments: Message) -> Message:
    return Expr(call_expr=Expr.Call(function=function, args=arguments))


def _list(*items: Message) -> Message:
    return Expr(list_expr=Expr.CreateList(elements=items))


def _constant(**value: int | str) -> Message:
    return Expr(const_expr=value)
