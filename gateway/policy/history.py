"""What a decision may ask about the past."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Protocol

from gateway.policy.values import JsonObject

# Machines' clocks may differ by this much. What is dated further ahead shows that a clock has been set back.
CLOCK_SKEW = timedelta(minutes=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Earlier:
    """A call that the gateway itself sent."""

    started_at: datetime
    finished_at: datetime | None = None
    # `args` and `result`, if it succeeded.
    evidence: JsonObject | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Bundle:
    """Messages to one person that wait to go out as one."""

    # Messages can share a delivery only if they have the same tool and the same other arguments.
    kind: str
    id: str
    due: datetime
    texts: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Allowance:
    """An approval that was given ahead. `controls.allowances` says which calls it covers."""

    # Empty until it is stored.
    id: str = ""
    giver: str
    agent: str
    # Empty for calls in nobody's name, and for any run.
    person: str = ""
    run: str = ""
    # The digest of each tool's binding, by its name.
    tools: Mapping[str, str]
    when: str
    sentence: str
    labels: frozenset[str]
    given_at: datetime
    expires_at: datetime
    uses_left: int | None = None


class History(Protocol):
    def latest(self, run: str, key: str) -> Earlier | None:
        """The run's most recently started call with this key."""

    def used(self, account: str, since: datetime | None) -> Decimal:
        """The sum of the charges after `since`."""

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        """When the charges after `since` came to `amount` or more."""

    def bundles(self, account: str) -> Sequence[Bundle]: ...


class NoHistory:
    """Nothing has happened yet."""

    def latest(self, run: str, key: str) -> Earlier | None:
        return None

    def used(self, account: str, since: datetime | None) -> Decimal:
        return Decimal(0)

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        return None

    def bundles(self, account: str) -> Sequence[Bundle]:
        return ()
