"""Warnings of expressions that work, and do not do what their writer is likely to mean."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.policy.cel.references import Read, references
from gateway.policy.cel.syntax import Node
from gateway.policy.check.covered import Covered
from gateway.policy.problems import Place, Problem
from gateway.policy.tools import Tool
from gateway.policy.values import dump

_BY_PART = ("startsWith", "endsWith", "contains", "matches", "split", "substring", "indexOf", "lastIndexOf")
_JUDGES = ("shell_reads", "shell_runs", "sql_reads")
_PARSERS = (*_JUDGES, "shell_commands", "sql_tables")
_ORDERS = ("_<_", "_<=_", "_>_", "_>=_")


def matched_as_text(place: Place, expression: Expression, covered: Covered) -> Iterator[Problem]:
    """For an expression that lets calls run."""
    for argument, function in _matches(expression.tree, {}):
        for command, query, dialect in covered.once(_languages):
            if argument == command:
                slip = f'a command that goes on with "; rm -r ." can pass. Use shell_reads(args.{argument}), or '
                slip += f'shell_runs(args.{argument}, ["git commit"]) with your own prefixes.'
            elif argument == query:
                slip = f'a query that goes on with "; DELETE …" can pass. Use sql_reads(args.{argument}, '
                slip += f'"{dialect}").' if dialect else '"postgres"), with your server\'s dialect.'
            else:
                continue
            yield Problem(place, f"{function}() sees only text, so {slip}", warning=True)


def _languages(tools: Sequence[Tool]) -> list[tuple[str | None, ...]]:
    return list(dict.fromkeys((tool.kinds.command, tool.kinds.query, tool.kinds.dialect) for tool in tools))


def _matches(node: Node, bound: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    """Each argument that is tested by a part of its text, and the function that does it."""
    # Beside a parser's verdict, a pattern can only narrow what passes.
    judged = {name for call in _conjuncts(node) if call.name in _JUDGES for name in _held(call.children[0], bound)}
    found = []
    if node.kind == "call" and node.name in _BY_PART:
        found = [(name, node.name) for name in sorted(_held(node.children[0], bound))]
    if node.kind == "loop":
        # cel.bind is a loop whose start is the value.
        bound = bound | {node.value: _held(node.children[1], bound)}
    found += [each for child in node.children for each in _matches(child, bound)]
    return (each for each in found if each[0] not in judged)


def _conjuncts(node: Node) -> list[Node]:
    if node.kind != "call":
        return []
    return [each for child in node.children for each in _conjuncts(child)] if node.name == "_&&_" else [node]


def _held(node: Node, bound: dict[str, set[str]]) -> set[str]:
    """The arguments whose unparsed text a value is made from."""
    if any(each.kind == "call" and each.name in _PARSERS for each in node.walk()):
        return set()
    own = {read.steps[1] for read in references(node) if isinstance(read, Read) and read.steps[:-1] == ("args",)}
    return own.union(*(bound.get(name, ()) for name in node.variables()))


def passed_times(place: Place, expression: Expression, now: datetime) -> Iterator[Problem]:
    for node in expression.tree.walk():
        if node.kind == "call" and node.name in _ORDERS and Node("variable", "now") in node.children:
            for side in node.children:
                if not side.variables() and (time := _time(expression, side)) and time < now:
                    answer = (node.name in _ORDERS[2:]) == (side is node.children[1])
                    fault = f"{time:%Y-%m-%dT%H:%M:%SZ} has passed, so this comparison is always {dump(answer)}"
                    yield Problem(place, f"{fault}. Remove it, or set a later time.", warning=True)


def _time(expression: Expression, node: Node) -> datetime | None:
    try:
        return expression.part(node).time(Bindings())
    except EvaluationError:
        return None
