"""A rule: a condition, and a verdict for the calls that meet it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from gateway.costs.ahead import Stretch
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression, ExpressionError
from gateway.policy.decisions import Deny, Question, Reason
from gateway.policy.written.specs import RuleSpec

_GROUP = 25


class Rule:
    def __init__(self, name: str, spec: RuleSpec) -> None:
        self.name, self.spec = name, spec
        self._when = Expression(spec.when, condition=True)
        self.reads_arguments = "args" in self._when.variables

    def matches(self, bindings: Bindings) -> bool:
        return self._when.holds(bindings)

    @property
    def denial(self) -> Deny:
        message = self.spec.message or f"The rule {self.name} forbids this call. Do not try to get round it."
        return Deny(Reason.RULE, message, self.name)

    @property
    def question(self) -> Question:
        message = self.spec.message or f"The rule {self.name} asks for a person."
        return Question(Reason.RULE, message, self.name, self.spec.approvers or "", self.spec.quorum or 1)


def matching(rules: Sequence[Rule], agent: str, bindings: Bindings) -> list[tuple[Rule, EvaluationError | None]]:
    """Those that match, up to the first that denies or cannot be evaluated."""
    found: list[tuple[Rule, EvaluationError | None]] = []
    stretch = Stretch()
    for rule in worth_trying(rules, bindings):
        stretch.step()
        try:
            if rule.spec.covers_agent(agent) and rule.matches(bindings):
                found.append((rule, None))
                if rule.spec.then == "deny":
                    break
        except EvaluationError as error:
            return [*found, (rule, error.with_traceback(None))]
    return found


def worth_trying(rules: Sequence[Rule], bindings: Bindings) -> Iterator[Rule]:
    """The rules, less each group of them that is known not to match.

    Starting an evaluation costs more than a condition does, so a group is tried as one. In CEL, `a || b` is false
    only if both are: an error, or a value of another type, leaves the group to be tried rule by rule.
    """
    stretch = Stretch()
    for start in range(0, len(rules), _GROUP):
        stretch.step()
        group = rules[start : start + _GROUP]
        with suppress(EvaluationError):
            if (
                len(group) > 2
                and (any_of := _any_of(*(rule.spec.when for rule in group)))
                and not any_of.holds(bindings)
            ):
                continue
        yield from group


@lru_cache(maxsize=1024)
def _any_of(*conditions: str) -> Expression | None:
    try:
        # A condition may end in a comment.
        return Expression(" || ".join(f"({condition}\n)" for condition in conditions), condition=True)
    except ExpressionError:
        return None
