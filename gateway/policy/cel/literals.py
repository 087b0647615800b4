"""Literals that compile and can never work, whatever the call. The library itself judges each of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.policy.cel.syntax import Node
from gateway.policy.values import Json, dump

# The values that a loop's variable takes, or that cel.bind gives to a name, if they are known beforehand.
Known = Mapping[str, Sequence[Json]]

_CLOCK = (
    *("getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_NOT_NEGATIVE = "type(args.it) != int || args.it >= 0"
# By function and operand: a condition that fails, or is false, just if no call could work with `args.it` there.
_TRIALS: dict[tuple[str, int], str] = {
    ("matches", 1): '"".matches(args.it) in [true, false]',
    **{(name, 1): "timestamp(0).getHours(args.it) >= 0" for name in _CLOCK},
    **{(name, 0): f"[{name}(args.it)] != []" for name in ("duration", "timestamp", "host", "domain", "domains")},
    **{("under", index): "under(args.it, args.it)" for index in (0, 1)},
    **{("in_domain", index): "in_domain(args.it, args.it)" for index in (0, 1)},
    **dict.fromkeys((("shell_reads", 1), ("shell_runs", 2)), 'shell_reads("", args.it) in [true, false]'),
    ("shell_runs", 1): 'shell_runs("", args.it) in [true, false]',
    **{(name, 1): '!sql_reads("", args.it)' for name in ("sql_reads", "sql_tables")},
    ("values", 1): "values({}, args.it) == []",
    **{(name, 1): "type(args.it) == double || args.it != 0" for name in ("_/_", "_%_")},
    **{(name, 1): _NOT_NEGATIVE for name in ("_[_]", "charAt", "flatten", "math.bitShiftLeft", "math.bitShiftRight")},
    **{(name, index): _NOT_NEGATIVE for name in ("substring", "slice") for index in (1, 2)},
    **{(name, 2): _NOT_NEGATIVE for name in ("indexOf", "lastIndexOf")},
}
# By function: whether it can give `args.it`.
_RESULTS = {
    "host": 'host("//" + (args.it.contains(":") ? "[" + args.it + "]" : args.it)) == args.it',
    **dict.fromkeys(("domain", "domains"), 'domain("a@" + args.it) == args.it'),
    **{name: f"args.it.{name}() == args.it" for name in ("lowerAscii", "upperAscii", "trim")},
}
_ADVICE = {
    "matches": "Write an RE2 regular expression, which has no look-ahead, look-behind or back-reference.",
    **dict.fromkeys(_CLOCK, 'Write a time zone such as "Europe/Paris", "UTC" or "+02:00".'),
    "duration": 'Write a duration such as "90s" or "1h30m". There are no days.',
    "timestamp": 'Write a time such as "2030-01-31T09:00:00Z".',
    "under": 'Write an absolute path with no .. in it, such as "/srv/notes".',
    **dict.fromkeys(("in_domain", "host", "domain", "domains"), 'A host is written like "example.com".'),
    "shell_reads": 'Write a list of absolute folders, such as ["/srv/project"].',
    "shell_runs": 'Write lists such as ["git commit"] and ["/srv/project"]: plain words, and absolute folders.',
    **dict.fromkeys(("sql_reads", "sql_tables"), 'The dialect is "postgres", "mysql" or "sqlite".'),
    "values": "Write a list of the names of arguments.",
}


class Fault(NamedTuple):
    message: str
    # Whether evaluation fails wherever it is reached. A loop may skip an item, and a comparison is merely never true.
    fatal: bool


def impossible_literals(expression: Expression, lists: Mapping[str, Sequence[Json]]) -> Iterator[Fault]:
    return _Search(expression, lists).faults(expression.tree, {})


class _Search:
    def __init__(self, expression: Expression, lists: Mapping[str, Sequence[Json]]) -> None:
        self._expression, self._lists = expression, lists

    def faults(self, node: Node, known: Known) -> Iterator[Fault]:
        """The innermost, since whatever holds one fails too."""
        inner = [
            fault
            for index, child in enumerate(node.children)
            for fault in self.faults(child, self._within(node, known) if node.kind == "loop" and index > 1 else known)
        ]
        if inner or node.kind != "call":
            yield from inner
        elif not node.variables() and self._fails(node):
            yield _fault(node.name, [each.value for each in node.walk() if each.kind == "constant"])
        else:
            yield from self._operand_faults(node, known)
            yield from self._result_faults(node, known)

    def _fails(self, node: Node) -> bool:
        try:
            self._expression.part(node, discarded=True).value(Bindings())
        except EvaluationError:
            return True
        return False

    def _operand_faults(self, call: Node, known: Known) -> Iterator[Fault]:
        for index, operand in enumerate(call.children):
            if trial := _TRIALS.get((call.name, index)):
                failing = [it for it in self._values(operand, known) if not _passes(trial, it)]
                yield from (_fault(call.name, [it], fatal=not operand.variables()) for it in failing)
        if call.name == "format" and (items := call.children[1]).kind == "list":
            for text in self._values(call.children[0], known):
                if isinstance(text, str) and text.replace("%%", "").count("%") > len(items.children):
                    yield _fault(call.name, [text], fatal=not call.children[0].variables())

    def _result_faults(self, call: Node, known: Known) -> Iterator[Fault]:
        if call.name not in ("_==_", "_!=_", "@in"):
            return
        for result, other in (call.children, call.children[::-1]):
            if result.kind == "call" and (trial := _RESULTS.get(result.name)) and result.variables():
                listed = call.name == "@in" and other is call.children[1]
                # One entry of a policy's list that never matches does not spoil the others.
                values = self._values(other, known) if not other.variables() else ()
                for it in _items(values) if listed else values:
                    if isinstance(it, str) and not _passes(trial, it):
                        advice = _ADVICE.get(result.name, "Correct it.")
                        yield Fault(f"{result.name}() never gives {_shown(it)}. {advice}", fatal=False)

    def _within(self, loop: Node, known: Known) -> Known:
        over, start = loop.children[:2]
        # cel.bind is a loop over nothing, whose start is the value.
        bound = self._values(start, known) if over.kind == "list" and not over.children else ()
        return {**known, loop.name: _items(self._values(over, known)), loop.value: bound}

    def _values(self, node: Node, known: Known) -> Sequence[Json]:
        if node.kind == "constant":
            return [node.value] if isinstance(node.value, str | int | float) else ()
        if node.kind == "variable":
            return known.get(node.name, ())
        if node.kind == "select" and node.children == (Node("variable", "lists"),) and "lists" not in known:
            return [list(self._lists.get(node.name, ()))]
        try:
            return () if node.variables() else [self._expression.part(node).value(Bindings())]
        except EvaluationError:
            return ()


def _items(values: Sequence[Json]) -> list[Json]:
    return [item for value in values if isinstance(value, list) for item in value]


def _passes(trial: str, value: Json) -> bool:
    try:
        return Expression(trial).holds(Bindings(args={"it": value}))
    except EvaluationError:
        return False


def _fault(function: str, values: Sequence[Json], *, fatal: bool = True) -> Fault:
    name = f"The operator {function.replace('_', '')}" if function.endswith(("_", "]")) else f"{function}()"
    shown = ", ".join(map(_shown, values[:5])) or "what it is given"
    return Fault(f"{name} always fails with {shown}. {_ADVICE.get(function, 'Correct it.')}", fatal)


def _shown(value: Json) -> str:
    return (repr(value) if isinstance(value, bytes) else dump(value))[:200]
