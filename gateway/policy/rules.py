"""A rule: a condition, and a verdict for the calls that meet it."""

from gateway.policy.decisions import Deny, Question, Reason
from gateway.policy.expressions import Bindings, Expression
from gateway.policy.guards import RuleSpec


class Rule:
    def __init__(self, name: str, spec: RuleSpec) -> None:
        self.name, self.spec = name, spec
        self._when = Expression(spec.when, condition=True)

    def matches(self, bindings: Bindings) -> bool:
        return self._when.holds(bindings)

    @property
    def denial(self) -> Deny:
        message = self.spec.message or f"The rule {self.name} forbids this call. Do not try to get round it."
        return Deny(Reason.RULE, message, self.name)

    @property
    def question(self) -> Question:
        return Question(Reason.RULE, self.spec.message or f"The rule {self.name} asks for a person.", self.name)
