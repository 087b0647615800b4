"""A tool call, and what became of it."""

from dataclasses import dataclass
from enum import Enum, auto

from gateway.policy.values import JsonObject


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: JsonObject


class Fate(Enum):
    RAN = auto()
    APPROVED = auto()
    REJECTED = auto()
    REFUSED = auto()

    @property
    def executed(self) -> bool:
        return self in (Fate.RAN, Fate.APPROVED)

    @property
    def asked(self) -> bool:
        return self in (Fate.APPROVED, Fate.REJECTED)
