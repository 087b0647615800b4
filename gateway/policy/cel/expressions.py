"""CEL expressions over JSON values. Only this module compiles and evaluates them."""

import math
import re
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from datetime import datetime
from functools import cached_property, lru_cache

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from gateway.costs.ahead import Stopped, grows_with, worked_out
from gateway.costs.bounded import bounded
from gateway.costs.weights import LIGHT, weight
from gateway.policy.cel import functions
from gateway.policy.cel.estimates import paths_read, quick_up_to
from gateway.policy.cel.links import links
from gateway.policy.cel.operands import EvaluationError, EvaluationStopped, exact
from gateway.policy.cel.rewriting import only_part, with_chunks, with_lookups
from gateway.policy.cel.syntax import Node, tree_of
from gateway.policy.cel.variables import NO_SUCH_FIELD, Bindings, Needs
from gateway.policy.languages.shell.functions import shell_commands, shell_reads, shell_runs
from gateway.policy.languages.sql.reads import sql_reads
from gateway.policy.languages.sql.tables import sql_tables
from gateway.policy.values import Json, JsonObject

__all__ = ["Bindings", "EvaluationError", "Expression", "ExpressionError"]

_T = cel.Type
_OBJECT, _LIST, _TEXTS = _T.Map(_T.STRING, _T.DYN), _T.List(_T.DYN), _T.List(_T.STRING)
_VARIABLES = dict.fromkeys(("args", "agent", "tool", "run", "person", "lists"), _OBJECT) | {"now": _T.TIMESTAMP}
# The library does not dispatch on a parameter of type dyn, so each kind of JSON value needs an overload.
_ANY = [[kind] for kind in (_T.NULL, _T.BOOL, _T.INT, _T.UINT, _T.DOUBLE, _T.STRING, _LIST, _OBJECT)]
_FUNCTIONS: list[tuple[Callable[..., Json], list[list[cel.Type]], cel.Type]] = [
    (links, _ANY, _TEXTS),
    (functions.values, [[_OBJECT, _LIST]], _LIST),
    (functions.host, [[_T.STRING]], _T.STRING),
    (functions.domain, [[_T.STRING]], _T.STRING),
    (functions.domains, [[_T.STRING], [_LIST], [_T.NULL]], _TEXTS),
    (functions.in_domain, [[_T.STRING, _T.STRING]], _T.BOOL),
    (functions.under, [[_T.STRING, _T.STRING]], _T.BOOL),
    (shell_reads, [[_T.STRING], [_T.STRING, _LIST]], _T.BOOL),
    (shell_runs, [[_T.STRING, _LIST], [_T.STRING, _LIST, _LIST]], _T.BOOL),
    (shell_commands, [[_T.STRING]], _TEXTS),
    (sql_reads, [[_T.STRING, _T.STRING]], _T.BOOL),
    (sql_tables, [[_T.STRING, _T.STRING]], _TEXTS),
]
# The library's messages can quote values, so each is replaced by a fixed one.
_CAUSES = {
    "Key not found": NO_SUCH_FIELD,
    "No matching overloads": "a value has the wrong type for what is done with it",
    "Iteration budget": "it loops over more than 10,000 items",
    "overflow": "a number is too large",
    "by zero": "it divides by zero",
}
_exact = grows_with(0)(exact)
_OWN_FAULT = re.compile(r"[A-Z_]+: govsite: (.*)")
# About what a call of each takes, and then each unit of its arguments' weight, in nanoseconds.
_PER_CALL, _PER_LOOKUP, _PER_UNIT = 10_000, 50_000, 500
_PER_UNIT_OF = {"values": 30, "_listed": 30, "links": 1000, "shell": 2000, "sql": 20_000}
_QUICK_NANOSECONDS = 20_000_000


class _Evaluation(msgspec.Struct):
    bindings: Bindings
    # What Govsite's own functions may still take.
    nanoseconds: float
    out_of_memory: bool = False


_evaluating: ContextVar[_Evaluation] = ContextVar("evaluating")


class ExpressionError(ValueError):
    """The source does not compile."""


class _NotQuick(Exception):
    pass


def _listed(value: Json, name: str) -> bool:
    """`value in name`. The library would copy the whole list for each decision, and then search it item by item."""
    return _evaluating.get().bindings.has_in(name, value)


class _Program:
    """It gives the same answer wherever it is evaluated: here if that is sure to be quick, or else in a child."""

    def __init__(self, checked: bytes, extra: tuple[str, ...]) -> None:
        looking_up = with_lookups(checked, _listed.__name__)
        self.serialized, self.extra = with_chunks(looking_up), extra
        # This refuses one that the rewriting has nested too deeply.
        tree_of(self.serialized)
        self.compiled = _environment(extra).deserialize(self.serialized)
        self.tree = tree_of(checked)
        self._looking_up = self.tree if looking_up == checked else tree_of(looking_up)
        self.known = frozenset({*_VARIABLES, *extra})

    @cached_property
    def copied(self) -> Needs:
        """What the library is given."""
        return Needs.of(self._looking_up.variables() & self.known, paths_read(self._looking_up))

    @cached_property
    def _quick_up_to(self) -> int:
        return quick_up_to(self._looking_up)

    def evaluate(self, bindings: Bindings) -> object:
        if self._is_quick(bindings):
            try:
                return _run(self.compiled, self.copied, _Evaluation(bindings, _QUICK_NANOSECONDS))
            except _NotQuick:
                pass
        values = bindings.only(Needs.of(self.tree.variables() & self.known, paths_read(self.tree)))
        answer, fault = worked_out(_in_child, self.serialized, self.extra, self.copied, values)
        if fault:
            raise type(fault)(str(fault))
        return answer

    def _is_quick(self, bindings: Bindings) -> bool:
        whole = bindings.weight(self.copied)
        return whole <= self._quick_up_to or (whole <= LIGHT and bindings.weight_read(self.copied) <= self._quick_up_to)


def _in_child(
    serialized: bytes, extra: tuple[str, ...], copied: Needs, values: JsonObject
) -> tuple[object, EvaluationError | None]:
    try:
        return bounded(_as_child, serialized, extra, copied, values), None
    except Stopped as error:
        return None, EvaluationStopped(str(error))
    except EvaluationError as error:
        return None, error.with_traceback(None)


def _as_child(serialized: bytes, extra: tuple[str, ...], copied: Needs, values: JsonObject) -> object:
    answer = _run(_environment(extra).deserialize(serialized), copied, _Evaluation(Bindings(**values), math.inf))
    return answer if isinstance(answer, datetime) else exact(answer)


def _run(compiled: cel.Expression, copied: Needs, evaluation: _Evaluation) -> object:
    token = _evaluating.set(evaluation)
    try:
        result = compiled.eval(evaluation.bindings.activation(copied, _environment(())))
        # A failure is usually returned, as a value that is truthy like any other. Its plain value is its message.
        value = result.plain_value()
        fault = None if isinstance(value, bool) or result.type() != _T.ERROR else str(result.value())
    except (EvaluationError, MemoryError):
        raise
    except Exception as error:
        fault = str(error)
    finally:
        _evaluating.reset(token)
    if evaluation.out_of_memory:
        raise MemoryError
    # Even if it has a value, which `a || b` can have although one side failed.
    if evaluation.nanoseconds < 0:
        raise _NotQuick
    if fault is None:
        return value
    if own := _OWN_FAULT.fullmatch(fault):
        raise EvaluationError(own[1])
    raise EvaluationError(next((cause for sign, cause in _CAUSES.items() if sign in fault), "a value does not fit"))


class Expression:
    __slots__ = ("_checked", "_program", "source", "tree", "variables")

    def __init__(self, source: str, *, condition: bool = False, extra: tuple[str, ...] = ()) -> None:
        self.source = source
        self._program, self._checked, self.tree, self.variables = _compiled(source, extra)
        if condition and (kind := self._program.compiled.return_type()) not in (_T.BOOL, _T.DYN):
            raise ExpressionError(f"A condition must be true or false, and this gives {kind.name().lower()}.")

    def holds(self, bindings: Bindings) -> bool:
        answer = self._evaluate(bindings)
        if answer is not True and answer is not False:
            raise EvaluationError("it gives something other than true or false")
        return answer

    def value(self, bindings: Bindings) -> Json:
        return _exact(self._evaluate(bindings))

    def time(self, bindings: Bindings) -> datetime:
        if not isinstance(answer := self._evaluate(bindings), datetime):
            raise EvaluationError("it gives something other than a time")
        return answer

    def part(self, node: Node, *, discarded: bool = False) -> "Expression":
        """A node of its tree that takes no variable. If its value is `discarded`, that need not be JSON."""
        part = copy(self)
        part.tree, part.variables = node, frozenset()
        part._program = _Program(only_part(self._checked, node.id, discarded), ())
        return part

    def _evaluate(self, bindings: Bindings) -> object:
        # Such as a budget's usual cost and condition.
        if self.tree.kind == "constant" and isinstance(self.tree.value, int):
            return self.tree.value
        return self._program.evaluate(bindings)


@lru_cache(maxsize=4096)
def _compiled(source: str, extra: tuple[str, ...]) -> tuple[_Program, bytes, Node, frozenset[str]]:
    try:
        checked = _environment(extra).compile(exact(source)).serialize()
        program = _Program(checked, extra)
        for node in program.tree.walk():
            if isinstance(node.value, str):
                exact(node.value)
    except DecodeError:
        raise ExpressionError("This expression is nested too deeply. Split it into simpler ones.") from None
    except EvaluationError as error:
        raise ExpressionError(f"This is not a valid expression: {error}.") from None
    except RuntimeError as error:
        raise ExpressionError(_explained(str(error))) from None
    return program, checked, program.tree, program.tree.variables() & program.known


def _explained(fault: str) -> str:
    found = re.search(r"<input>:(\d+):(\d+): (.*)", fault)
    if not found:
        return f"This is not a valid expression: {fault.splitlines()[0]}"
    line, column, cause = found.groups()
    where = f"column {column}" if line == "1" else f"its line {line}, column {column}"
    cause = cause.replace(" (in container '')", "")
    hint = " Write both numbers with a decimal point." if "(double, int)" in cause or "(int, double)" in cause else ""
    return f"This is not a valid expression. At {where}: {cause}.{hint}"


@lru_cache
def _environment(extra: tuple[str, ...]) -> cel.Env:
    lookup = (_listed, [[*kind, _T.STRING] for kind in _ANY], _T.BOOL)
    return cel.NewEnv(
        # With the default pool, an expression could name any message type that the process has imported.
        descriptor_pool=DescriptorPool(),
        variables=_VARIABLES | dict.fromkeys(extra, _T.DYN),
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[_declared(*function) for function in (*_FUNCTIONS, lookup)],
    )


def _declared(function: Callable[..., Json], signatures: list[list[cel.Type]], gives: cel.Type) -> cel.FunctionDecl:
    name = function.__name__
    per_call = _PER_LOOKUP if function is _listed else _PER_CALL
    per_unit = _PER_UNIT_OF.get(name.partition("_")[0] or name, _PER_UNIT)

    def call(*arguments: Json) -> Json:
        if (evaluation := _evaluating.get()).nanoseconds < math.inf:
            evaluation.nanoseconds -= per_call + per_unit * weight(arguments)
            if evaluation.nanoseconds < 0:
                raise _NotQuick
        try:
            return exact(function(*map(exact, arguments)))
        except (functions.Ambiguous, EvaluationError) as error:
            raise ValueError(f"govsite: {error}") from None
        except MemoryError:
            # The library makes an ordinary failure of whatever is raised here.
            evaluation.out_of_memory = True
            raise

    overloads = [cel.Overload(f"{name}_{n}", gives, takes, impl=call) for n, takes in enumerate(signatures)]
    return cel.FunctionDecl(name, overloads)
