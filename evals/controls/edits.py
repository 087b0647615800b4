"""Putting a defect into a live function, and taking it out again."""

import ast
import inspect
import logging
import pkgutil
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType

from evals.harness.sandbox import is_sandbox

_WATCH = f"""
try:
    pass
except Exception as crash:
    from {__name__} import report_crash
    report_crash(crash)
    raise
"""


class DidNotTake(Exception):
    """The code is no longer as the edit expects."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """In the function `target`, written MODULE:NAME, `new` replaces `old`. With no `old`, it runs first."""

    target: str
    old: str = ""
    new: str
    # The function changes nothing and only answers, so a case in which it answers the same is not played again.
    of_a_check: bool = False


@dataclass(frozen=True, slots=True)
class Mutant:
    name: str
    description: str
    edits: tuple[Edit, ...]


@contextmanager
def applied(edits: Iterable[Edit]) -> Iterator[None]:
    """It swaps the function's code and not a name, so a caller gets the defect however it imported the function."""
    if not is_sandbox():
        raise RuntimeError("A mutant turns a control off, so it is applied only inside evals.harness.sandbox.")
    sources: dict[FunctionType, str] = {}
    with ExitStack() as undo:
        for edit in edits:
            function = function_at(edit.target)
            if function not in sources:
                sources[function] = _source(function, edit.target)
                undo.callback(setattr, function, "__code__", function.__code__)
            try:
                sources[function] = _edited(sources[function], edit)
                function.__code__ = _code(sources[function], function.__name__, edit.target)
            except (SyntaxError, ValueError) as error:
                raise DidNotTake(f"{edit.target} does not compile with the edit: {error}.") from None
        yield


def edited_copy(edit: Edit) -> FunctionType:
    """To call beside the function itself, which stays as it is."""
    function = function_at(edit.target)
    try:
        source = _edited(_source(function, edit.target), edit)
        return FunctionType(_code(source, function.__name__, edit.target, watched=False), function.__globals__)
    except (SyntaxError, ValueError) as error:
        raise DidNotTake(f"{edit.target} does not compile with the edit: {error}.") from None


def report_crash(error: Exception) -> None:
    """The gateway fails closed, so a caller may well swallow this. Its own exceptions are refusals, not crashes."""
    if not type(error).__module__.startswith("gateway."):
        logging.getLogger("gateway").error("The mutated code crashed", exc_info=error)


def function_at(target: str) -> FunctionType:
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError):
        raise DidNotTake(f"There is no {target}.") from None
    if not isinstance(found, FunctionType) or hasattr(found, "__wrapped__"):
        raise DidNotTake(f"{target} is not a plain function.")
    return found


def _source(function: FunctionType, target: str) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError:
        raise DidNotTake(f"The source of {target} is not installed.") from None


def _edited(source: str, edit: Edit) -> str:
    if not edit.old:
        definition = _definition(source, edit.target)
        definition.body[:0] = ast.parse(edit.new).body
        return ast.unparse(definition)
    if (count := source.count(edit.old)) != 1:
        raise DidNotTake(f"{edit.target} has `{edit.old}` {count} times, and not once.")
    if edit.new == edit.old:
        raise DidNotTake(f"The edit leaves {edit.target} as it is.")
    return source.replace(edit.old, edit.new)


def _definition(source: str, target: str) -> ast.FunctionDef | ast.AsyncFunctionDef:
    match ast.parse(source).body:
        case [ast.FunctionDef() | ast.AsyncFunctionDef() as definition]:
            return definition
    raise DidNotTake(f"The source of {target} is not one function.")


def _code(source: str, name: str, target: str, *, watched: bool = True) -> CodeType:
    definition, [watch] = _definition(source, target), ast.parse(_WATCH).body
    assert isinstance(watch, ast.Try)
    if watched:
        watch.body, definition.body = definition.body, [watch]
    for constant in compile(ast.unparse(definition), f"<mutant of {target}>", "exec").co_consts:
        if isinstance(constant, CodeType) and constant.co_name == name:
            return constant
    raise DidNotTake(f"The source of {target} has changed since it was imported.")
