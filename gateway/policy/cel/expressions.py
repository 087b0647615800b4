"""CEL expressions over JSON values. Only this module compiles and evaluates them."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from datetime import datetime
from functools import lru_cache

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from gateway.policy.cel import functions
from gateway.policy.cel.links import links
from gateway.policy.cel.operands import EvaluationError, exact, member, members_of
from gateway.policy.cel.rewriting import only_part, with_chunks, with_lookups
from gateway.policy.cel.syntax import Node, tree_of
from gateway.policy.languages.shell.functions import shell_commands, shell_reads, shell_runs
from gateway.policy.languages.sql.reads import sql_reads
from gateway.policy.languages.sql.tables import sql_tables
from gateway.policy.values import Json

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
    "Key not found": "it reads a field that is not there",
    "No matching overloads": "a value has the wrong type for what is done with it",
    "Iteration budget": "it loops over more than 10,000 items",
    "overflow": "a number is too large",
    "by zero": "it divides by zero",
}
_OWN_FAULT = re.compile(r"[A-Z_]+: govsite: (.*)")
_evaluating: ContextVar["Bindings"] = ContextVar("evaluating")


class ExpressionError(ValueError):
    """The source does not compile."""


def _listed(value: Json, name: str) -> bool:
    """`value in name`. The library would copy the whole list for each decision, and then search it item by item."""
    variable, _, path = name.partition(".")
    return member(value) in _evaluating.get()._variable(variable).members(path)


class _Variable:
    __slots__ = ("_converted", "_members", "_value")

    def __init__(self, value: Json) -> None:
        self._value = value
        self._converted: Json = None
        self._members: dict[str, frozenset[object]] = {}

    def members(self, path: str) -> frozenset[object]:
        if path not in self._members:
            items = self._value
            for step in path.split("."):
                if step not in items:
                    raise EvaluationError(_CAUSES["Key not found"])
                items = items[step]
            self._members[path] = members_of(items)
        return self._members[path]

    def converted(self) -> Json:
        if self._converted is None:
            self._converted = self._value if isinstance(self._value, datetime) else exact(self._value)
        return self._converted


class Bindings:
    """The variables of one decision. Each is checked and converted when an expression first needs it.

    What evaluating allocates lives as long as this object. Keep for longer only one that is never evaluated, as a base
    for `plus`.
    """

    def __init__(self, **values: Json) -> None:
        self._values = values
        self._variables: dict[str, _Variable] = {}
        self._activations: dict[frozenset[str], cel.Activation] = {}

    def plus(self, **more: Json) -> "Bindings":
        wider = Bindings(**self._values | more)
        wider._variables = {name: self._variable(name) for name in self._values if name not in more}
        return wider

    def _variable(self, name: str) -> _Variable:
        if (variable := self._variables.get(name)) is None:
            variable = self._variables[name] = _Variable(self._values[name])
        return variable

    def _activation(self, names: frozenset[str]) -> cel.Activation:
        if (activation := self._activations.get(names)) is None:
            if missing := names - self._values.keys():
                raise EvaluationError(f"{min(missing)} is not known here")
            data = {name: self._variable(name).converted() for name in names}
            activation = self._activations[names] = _environment(()).Activation(data)
        return activation


class Expression:
    __slots__ = ("_checked", "_copied", "_program", "source", "tree", "variables")

    def __init__(self, source: str, *, condition: bool = False, extra: tuple[str, ...] = ()) -> None:
        self.source = source
        self._program, self._checked, self.tree, self.variables, self._copied = _compiled(source, extra)
        if condition and (kind := self._program.return_type()) not in (_T.BOOL, _T.DYN):
            raise ExpressionError(f"A condition must be true or false, and this gives {kind.name().lower()}.")

    def holds(self, bindings: Bindings) -> bool:
        answer = self._evaluate(bindings)
        if answer is not True and answer is not False:
            raise EvaluationError("it gives something other than true or false")
        return answer

    def value(self, bindings: Bindings) -> Json:
        return exact(self._evaluate(bindings))

    def time(self, bindings: Bindings) -> datetime:
        if not isinstance(answer := self._evaluate(bindings), datetime):
            raise EvaluationError("it gives something other than a time")
        return answer

    def part(self, node: Node, *, discarded: bool = False) -> "Expression":
        """A node of its tree that takes no variable. If its value is `discarded`, that need not be JSON."""
        part = copy(self)
        part.tree, part.variables, part._copied = node, frozenset(), frozenset()
        part._program = _environment(()).deserialize(with_chunks(only_part(self._checked, node.id, discarded)))
        return part

    def _evaluate(self, bindings: Bindings) -> object:
        # Such as a budget's usual cost and condition.
        if self.tree.kind == "constant" and isinstance(self.tree.value, int):
            return self.tree.value
        token = _evaluating.set(bindings)
        try:
            result = self._program.eval(bindings._activation(self._copied))
            # A failure is usually returned, as a value that is truthy like any other. Its plain value is its message.
            if isinstance(value := result.plain_value(), bool) or result.type() != _T.ERROR:
                return value
            fault = str(result.value())
        except EvaluationError:
            raise
        except Exception as error:
            fault = str(error)
        finally:
            _evaluating.reset(token)
        if own := _OWN_FAULT.fullmatch(fault):
            raise EvaluationError(own[1])
        raise EvaluationError(next((cause for sign, cause in _CAUSES.items() if sign in fault), "a value does not fit"))


@lru_cache(maxsize=4096)
def _compiled(
    source: str, extra: tuple[str, ...]
) -> tuple[cel.Expression, bytes, Node, frozenset[str], frozenset[str]]:
    try:
        program = _environment(extra).compile(exact(source))
        tree = tree_of(program.serialize())
        for node in tree.walk():
            if isinstance(node.value, str):
                exact(node.value)
        quick = with_chunks(with_lookups(program.serialize(), _listed.__name__))
        copied = tree_of(quick).variables()
    except DecodeError:
        raise ExpressionError("This expression is nested too deeply. Split it into simpler ones.") from None
    except EvaluationError as error:
        raise ExpressionError(f"This is not a valid expression: {error}.") from None
    except RuntimeError as error:
        raise ExpressionError(_explained(str(error))) from None
    known = {*_VARIABLES, *extra}
    return _environment(extra).deserialize(quick), program.serialize(), tree, tree.variables() & known, copied & known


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
    def call(*arguments: Json) -> Json:
        try:
            return exact(function(*map(exact, arguments)))
        except (functions.Ambiguous, EvaluationError) as error:
            raise ValueError(f"govsite: {error}") from None

    name = function.__name__
    overloads = [cel.Overload(f"{name}_{n}", gives, takes, impl=call) for n, takes in enumerate(signatures)]
    return cel.FunctionDecl(name, overloads)
