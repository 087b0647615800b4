"""A rubric as it is written down."""

from typing import Self

from pydantic import Field, model_validator

from evals.results import TRAJECTORY
from gateway.policy.cel.expressions import Expression
from gateway.policy.written.fields import Name, Source, Spec, Text

DETERMINISTIC = "deterministic"


class Criterion(Spec):
    name: Text = Field(min_length=1, max_length=100)
    text: Text = Field(min_length=1)
    weight: float = Field(default=1, gt=0, le=1000)
    # For the deterministic judge: a condition on `step` that some step, or every step, must meet.
    some: Source | None = None
    every: Source | None = None

    @property
    def condition(self) -> Expression | None:
        source = self.some or self.every
        return Expression(source, condition=True, extra=("step", *TRAJECTORY)) if source else None

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if self.some and self.every:
            raise ValueError("give some or every, and not both")
        if (condition := self.condition) and not condition.variables:
            raise ValueError("the condition must look at step or at the trajectory")
        return self


class Rubric(Spec):
    judge: Name = DETERMINISTIC
    criteria: tuple[Criterion, ...] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _judgeable(self) -> Self:
        if len({criterion.name for criterion in self.criteria}) < len(self.criteria):
            raise ValueError("two criteria have the same name")
        if self.judge == DETERMINISTIC and not all(criterion.condition for criterion in self.criteria):
            raise ValueError("the deterministic judge needs `some` or `every` on each criterion")
        return self
