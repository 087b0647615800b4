"""A call that may only follow another, which the gateway itself saw finish."""

from collections.abc import Iterable, Mapping

from gateway.costs.ahead import grows_with
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.policy.decisions import Deny, Facts, Reason
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, digest
from gateway.policy.written.durations import format_duration
from gateway.policy.written.specs import PreconditionSpec


class Requirements:
    """Named conditions, in order. Preconditions and the funds verdict are both judged by this."""

    def __init__(self, sources: Mapping[str, str], *, extra: tuple[str, ...] = ()) -> None:
        self._conditions = {name: Expression(source, condition=True, extra=extra) for name, source in sources.items()}

    def first_unmet(self, bindings: Bindings) -> str | None:
        """Raises EvaluationError, which names the condition, if one cannot be evaluated."""
        for name, condition in self._conditions.items():
            try:
                if not condition.holds(bindings):
                    return name
            except EvaluationError as error:
                raise EvaluationError(f"{name}: {error}") from error
        return None


class Precondition:
    """Its messages go into the log, so they name tools and arguments and never quote a value."""

    def __init__(self, name: str, spec: PreconditionSpec, after: Tool) -> None:
        self.name, self.spec, self.after = name, spec, after
        matched = sorted(spec.match.items())
        self._own_paths = [ArgumentPath.parse(own) for own, _ in matched]
        self._earlier_paths = [ArgumentPath.parse(earlier) for _, earlier in matched]
        self._watched = [after.endpoint, after.remote_name, list(map(str, self._earlier_paths))]
        self._requirements = Requirements(spec.require, extra=("earlier",))
        same = " and ".join(own if own == earlier else f"{earlier} as this call's {own}" for own, earlier in matched)
        self._earlier_call = f"{after.name} with the same {same}" if same else after.name

    def key_of_earlier(self, arguments: JsonObject) -> str | None:
        """The key under which a call of `after` is observed, or None if it can match nothing."""
        return self._key(self._earlier_paths, arguments)

    def check(self, arguments: JsonObject, bindings: Bindings, facts: Facts) -> Deny | None:
        call, again = self._earlier_call, "wait for its result, then repeat this call."
        if (key := self._key(self._own_paths, arguments)) is None:
            names = " and ".join(map(str, self._own_paths))
            return self._deny(Reason.PRECONDITION_MISSING, f"Give {names}, spelt just so, to match a call of {call}.")
        if (earlier := facts.history.latest(facts.run.id, key)) is None:
            return self._deny(Reason.PRECONDITION_MISSING, f"First call {call}, {again}")
        if earlier.finished_at is None or earlier.finished_at >= (facts.arrived or facts.now):
            message = f"The latest call of {call} had not finished when this one arrived. First {again}"
            return self._deny(Reason.PRECONDITION_UNFINISHED, message)
        if earlier.evidence is None:
            return self._deny(Reason.PRECONDITION_FAILED, f"The latest call of {call} failed. Call it again, {again}")
        if self.spec.within is not None and (facts.now - earlier.started_at).total_seconds() > self.spec.within:
            message = f"The latest call of {call} is over {format_duration(self.spec.within)} old."
            return self._deny(Reason.PRECONDITION_STALE, f"{message} Call it again, {again}")
        return self._unmet(bindings.plus(earlier=earlier.evidence))

    def _unmet(self, bindings: Bindings) -> Deny | None:
        try:
            unmet = self._requirements.first_unmet(bindings)
        except EvaluationError as error:
            message = f"The precondition {self.name} could not be evaluated ({error}). Tell an admin."
            return self._deny(Reason.EVALUATION_ERROR, message)
        if unmet is None:
            return None
        return self._deny(
            unmet,
            f"The latest call of {self._earlier_call} does not meet the requirement {unmet}. "
            "Do not repeat this call until a new one does. Tell the person you work for.",
        )

    def _deny(self, reason: str, message: str) -> Deny:
        return Deny(reason, message, self.name, self.spec.cite)

    @grows_with(2)
    def _key(self, paths: Iterable[ArgumentPath], arguments: JsonObject) -> str | None:
        try:
            values = [_value_at(path, arguments) for path in paths]
        except LookupError:
            return None
        return digest([*self._watched, values])


def _value_at(path: ArgumentPath, value: Json) -> Json:
    """Raises LookupError if it is missing or null, or if a lenient server could read it from a second key."""
    if not path.steps and value is not None:
        return canonical(value)
    if (inside := path.past_item()) and isinstance(value, list):
        return [_value_at(inside, item) for item in value]
    if not path.steps or path.steps[0] == EACH or not isinstance(value, dict):
        raise LookupError
    if [key for key in value if path.past_key(key)] != [path.steps[0]]:
        raise LookupError
    return _value_at(ArgumentPath(path.steps[1:]), value[path.steps[0]])


def canonical(value: Json) -> Json:
    """JSON has one kind of number, so 1 and 1.0 are the same value."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
