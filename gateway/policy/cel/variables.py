"""The values that expressions are evaluated on."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Self

from cel_expr_python import cel

from gateway.costs.ahead import Compared
from gateway.costs.weights import StoredList, weight
from gateway.policy.cel.operands import EvaluationError, exact, member, members_of
from gateway.policy.values import Json, JsonObject

NO_SUCH_FIELD = "it reads a field that is not there"


class Needs(NamedTuple):
    """What an expression reads: variables, and each one's fields where it takes only some."""

    names: frozenset[str]
    paths: frozenset[tuple[str, ...]]
    # `run.seen` can be long, so it is left out unless it is read.
    seen: bool

    @classmethod
    def of(cls, names: frozenset[str], paths: Iterable[tuple[str, ...]]) -> Self:
        own = frozenset(path for path in paths if path[0] in names)
        return cls(names, own, not own.isdisjoint({("run",), ("run", "seen")}))


class _Variable:
    __slots__ = ("_converted", "_members", "_weight", "value")

    def __init__(self, value: Json) -> None:
        self.value = value
        self._converted: Json = None
        self._weight = 0
        self._members: dict[str, frozenset[object]] = {}

    def has_in(self, path: str, value: Json) -> bool:
        if path not in self._members:
            items = self.value
            for step in path.split("."):
                if step not in items:
                    raise EvaluationError(NO_SUCH_FIELD)
                items = items[step]
            if isinstance(items, StoredList):
                return items.has(value)
            self._members[path] = members_of(items)
        return member(value) in self._members[path]

    def converted(self) -> Json:
        if self._converted is None:
            self._converted = self.value if isinstance(self.value, datetime) else exact(self.value)
        return self._converted

    def weight(self) -> int:
        self._weight = self._weight or weight(self.value)
        return self._weight


class Bindings(Compared):
    """The variables of one decision. Each is checked and converted when an expression first needs it.

    What evaluating allocates lives as long as this object. Keep for longer only one that is never evaluated, as a base
    for `plus`.
    """

    def __init__(self, **values: Json) -> None:
        self._values = values
        self._variables: dict[tuple[str, bool], _Variable] = {}
        self._activations: dict[tuple[frozenset[str], bool], cel.Activation] = {}

    def parts(self) -> JsonObject:
        return self._values

    def plus(self, **more: Json) -> "Bindings":
        wider = Bindings(**self._values | more)
        wider._variables = {(name, True): self._variable(name) for name in self._values if name not in more}
        return wider

    def has_in(self, name: str, value: Json) -> bool:
        """`name` is that of a list inside a variable, such as `lists.friends`."""
        variable, _, path = name.partition(".")
        return self._variable(variable).has_in(path, value)

    def only(self, needs: Needs) -> JsonObject:
        return {name: self._variable(name, needs.seen).value for name in sorted(needs.names & self._values.keys())}

    def weight(self, needs: Needs) -> int:
        return sum([self._variable(name, needs.seen).weight() for name in needs.names])

    def weight_read(self, needs: Needs) -> int:
        """Of just the fields that are read."""
        parts = ((self._values[name], field) for name, *field in needs.paths)
        return sum(weight(each.get(field[0]) if field and isinstance(each, dict) else each) for each, field in parts)

    def activation(self, needs: Needs, environment: cel.Env) -> cel.Activation:
        if (activation := self._activations.get(key := (needs.names, needs.seen))) is None:
            data = {name: self._variable(name, needs.seen).converted() for name in needs.names}
            activation = self._activations[key] = environment.Activation(data)
        return activation

    def _variable(self, name: str, with_seen: bool = True) -> _Variable:
        whole = with_seen or name != "run"
        if (variable := self._variables.get((name, whole))) is None:
            if name not in self._values:
                raise EvaluationError(f"{name} is not known here")
            value = self._values[name]
            kept = value if whole else {key: each for key, each in value.items() if key != "seen"}
            variable = self._variables[name, whole] = _Variable(kept)
        return variable
