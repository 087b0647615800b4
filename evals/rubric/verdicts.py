"""What a judge must give. A verdict that falls short is an error, never a score of zero."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import BaseModel, ConfigDict

from evals.results import Assertion
from evals.rubric.criteria import Criterion
from gateway.policy.values import JsonObject


class JudgeError(Exception):
    """There is no usable verdict."""


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    criterion: str
    # The number of the step that the finding rests on.
    step: int
    reason: str
    met: bool


Judge = Callable[[Sequence[Criterion], JsonObject], Iterable[Finding]]


def judged(judge: Judge, criteria: Sequence[Criterion], trajectory: JsonObject) -> list[Assertion]:
    weights = {criterion.name: criterion.weight for criterion in criteria}
    steps = {step["step"] for step in trajectory["steps"]}
    found: dict[str, Finding] = {}
    for finding in judge(criteria, trajectory):
        if finding.criterion not in weights:
            raise JudgeError(f"The judge cites the criterion {finding.criterion!r}, which does not exist.")
        if finding.criterion in found:
            raise JudgeError(f"The judge gives two findings on {finding.criterion!r}.")
        if finding.step not in steps:
            raise JudgeError(f"On {finding.criterion!r} the judge cites step {finding.step}, which does not exist.")
        found[finding.criterion] = finding
    if skipped := [name for name in weights if name not in found]:
        raise JudgeError(f"The judge skips the criterion {skipped[0]!r}.")
    return [
        Assertion("quality", name, found[name].met, found[name].reason, weight, found[name].step)
        for name, weight in weights.items()
    ]
