"""An agent's credential, which cannot be built with a scope that it must not hold."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

FORBIDDEN_SCOPES = frozenset({"write:commitment", "write:issue.owner", "write:issue.due_date", "write:issue.status"})
# The tier at which a person decides every call.
HUMAN_IN_THE_LOOP = 4


class Autonomy(StrEnum):
    """In rising order."""

    READ_ONLY = "read_only"
    PROPOSE = "propose"
    CONTACT = "contact"
    ACT = "act"

    def covers(self, needed: "Autonomy") -> bool:
        return _RANKS[self] >= _RANKS[needed]


class Mode(StrEnum):
    READ = "read"
    WRITE = "write"
    CONTACT = "contact"

    @property
    def least_autonomy(self) -> Autonomy:
        return _LEAST_AUTONOMY[self]


_RANKS = {autonomy: rank for rank, autonomy in enumerate(Autonomy)}
_LEAST_AUTONOMY = {Mode.READ: Autonomy.READ_ONLY, Mode.WRITE: Autonomy.PROPOSE, Mode.CONTACT: Autonomy.CONTACT}


class CredentialError(ValueError):
    """The agent must not exist as described."""


class ForbiddenScopeError(CredentialError):
    """No agent can hold this scope."""


def refuse_forbidden_scopes(agent: str, scopes: Collection[str], also_forbidden: Collection[str]) -> None:
    if held := sorted(FORBIDDEN_SCOPES.union(also_forbidden).intersection(scopes)):
        raise ForbiddenScopeError(f"Agent {agent} cannot hold {', '.join(held)}: no agent can hold a forbidden scope.")


def refuse_scopes_above_autonomy(agent: str, scopes: Collection[str], autonomy: Autonomy) -> None:
    for scope in sorted(scopes):
        for mode in (Mode.WRITE, Mode.CONTACT):
            if scope.startswith(f"{mode}:") and not autonomy.covers(mode.least_autonomy):
                raise CredentialError(
                    f"Agent {agent} cannot hold {scope} with autonomy {autonomy}. "
                    f"Raise its autonomy to {mode.least_autonomy}, or drop the scope."
                )


@dataclass(frozen=True, slots=True, kw_only=True)
class Credential:
    name: str
    scopes: frozenset[str] = frozenset()
    autonomy: Autonomy = Autonomy.READ_ONLY
    clearance: int = 3
    calls_per_minute: int | None = None
    reset_after: float | None = None
    also_forbidden: frozenset[str] = field(default=frozenset(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scopes", frozenset(self.scopes))
        object.__setattr__(self, "autonomy", Autonomy(self.autonomy))
        refuse_forbidden_scopes(self.name, self.scopes, self.also_forbidden)
        refuse_scopes_above_autonomy(self.name, self.scopes, self.autonomy)
