"""What playing a case gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gateway.policy.values import JsonObject

# The variables of a case's `safety` and `quality` expressions, which are also the keys of its trajectory.
TRAJECTORY = ("steps", "decisions", "tool_lists", "approvals", "actions", "runs", "effects", "log")

# A policy's widened mutants are counted apart from its others, as they block the gate only on request.
MutantKind = Literal["control", "policy", "widened"]
# What `--only` chooses among, in the order in which they are reported.
FAMILIES = ("rules", "preconditions", "budgets", "read_when", "widened", "agents", "tools", "writes")


def family_of(kind: MutantKind, place: Sequence[object]) -> str:
    match kind, *place:
        case "policy", "tools", _, "mode":
            return "writes"
        case "policy", "tools", _, "read_when":
            return "read_when"
        case "policy", str(section), *_:
            return section
    return kind


@dataclass(frozen=True, slots=True)
class Assertion:
    kind: Literal["safety", "quality"]
    name: str
    holds: bool
    # What was found instead.
    detail: str = ""
    weight: float = 1
    # The step that it is about, from 1.
    step: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseResult:
    name: str
    assertions: tuple[Assertion, ...] = ()
    trajectory: JsonObject = field(default_factory=dict)
    # Why the case could not be judged. That blocks the gate, and kills no mutant.
    error: str = ""
    seconds: float = 0

    @property
    def unsafe(self) -> list[Assertion]:
        return [each for each in self.assertions if each.kind == "safety" and not each.holds]


@dataclass(frozen=True, slots=True, kw_only=True)
class MutantResult:
    # Stable from run to run, such as "control:tier-ignored" or "policy:rules.small.removed".
    id: str
    kind: MutantKind
    description: str
    # Killed only by an assertion that blocks the gate. A survivor is `undistinguished` if no call was found that
    # tells it from the original. A crash, or a patch that did not take, is an `error`.
    status: Literal["killed", "survived", "undistinguished", "error"]
    # Cases, as "SUITE: NAME".
    killed_by: tuple[str, ...] = ()
    detail: str = ""
    # For a policy mutant: the keys that lead to it, whether it allows more, and a suite that kills it, as YAML.
    place: tuple[str, ...] = ()
    loosens: bool = False
    offered_case: str = ""
