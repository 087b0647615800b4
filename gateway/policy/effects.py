"""What a send leaves behind for later decisions. The gateway, replay and mutation each store it in their own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gateway.costs.ahead import grows_with
from gateway.costs.weights import StoredList
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.operands import EvaluationError, EvaluationStopped
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Charge, Facts
from gateway.policy.values import Json, JsonObject, digest, flaw

MOST_REMEMBERED = 10_000
DEEPEST_RESULT = 128


class Lost(StoredList):
    """A name in `run.seen` whose expression was stopped. A rule may deny by what is missing, so reading it fails."""

    def __init__(self, name: str) -> None:
        self._why = f"run.seen.{name} is incomplete, as its expression was stopped. A person must end this run"

    @property
    def version(self) -> object:
        return self._why

    def has(self, value: Json) -> bool:
        raise EvaluationError(self._why)

    def __len__(self) -> int:
        raise EvaluationError(self._why)

    def __getitem__(self, index: Any) -> Any:
        raise EvaluationError(self._why)

    def __reduce__(self) -> tuple[Any, ...]:
        raise EvaluationError(self._why)


@dataclass(frozen=True, slots=True, kw_only=True)
class Success:
    """A send's result as expressions see it, and how things stood when it came."""

    agent: str
    facts: Facts
    result: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Effects:
    charges: tuple[Charge, ...]
    labels: tuple[str, ...]
    # The keys under which preconditions look the call up.
    observed: frozenset[str]
    # The rest needs a success: what preconditions see of the call, what it adds to `run.seen`, and what that held.
    evidence: JsonObject | None = None
    remembered: Mapping[str, list[Json]] = field(default_factory=dict)
    known: Mapping[str, Sequence[Json]] = field(default_factory=dict, compare=False)
    not_remembered: tuple[str, ...] = ()
    # Those among them that become `Lost`.
    lost: tuple[str, ...] = ()

    @property
    def seen(self) -> dict[str, list[Json]]:
        """The same names, with all their values."""
        return {name: _distinct([*self.known.get(name, ()), *more]) for name, more in self.remembered.items()}


def effects_of(policy: Policy, allowed: Allow, success: Success | None = None) -> Effects:
    """Without `success`, the effects that hold from the moment of sending, whatever the server answers."""
    tool = allowed.tool
    keys = (watcher.key_of_earlier(allowed.arguments) for watcher in policy.guards[tool.name].watchers)
    observed = frozenset(key for key in keys if key is not None)
    sent = Effects(charges=allowed.charges, labels=tool.spec.labels, observed=observed)
    # What a client says of its own tool is only its word.
    if success is None or tool.client or not is_usable(success.result):
        return sent
    bindings = bindings_for(policy, success.agent, tool, allowed.arguments, success.facts).plus(result=success.result)
    remembered, failed, lost, known = {}, [], [], success.facts.run.seen
    for name, expression in tool.remember.items():
        try:
            value = expression.value(bindings)
            remembered[name] = _distinct(value if isinstance(value, list) else [value])
        except EvaluationError as error:
            failed.append(name)
            reads_lost = "run" in expression.variables and any(isinstance(each, Lost) for each in known.values())
            if isinstance(error, EvaluationStopped) or reads_lost:
                lost.append(name)
    evidence = {"args": allowed.arguments, "result": success.result}
    return replace(
        sent, evidence=evidence, remembered=remembered, known=known, not_remembered=tuple(failed), lost=tuple(lost)
    )


@grows_with(0)
def is_usable(result: Json) -> bool:
    return not flaw(result, depth=DEEPEST_RESULT)


def result_matters(policy: Policy, allowed: Allow) -> bool:
    """Whether a success could add any effect. If not, the result need not be parsed."""
    return bool(policy.guards[allowed.tool.name].watchers or allowed.tool.remember)


@grows_with(0)
def _distinct(values: list[Json]) -> list[Json]:
    # By digest, as Python would take 1 for true. Text, the usual case, needs none.
    distinct = {each if isinstance(each, str) else (digest(each),): each for each in values}
    return list(distinct.values())[-MOST_REMEMBERED:]
