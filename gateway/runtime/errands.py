"""A send that the log has recorded, and what is to happen when its outcome is known."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from gateway.audit.log import Log
from gateway.policy.compiled import Policy
from gateway.policy.permit import Permit
from gateway.policy.values import JsonObject
from gateway.runtime.replies import Reply, error_result


class Status(StrEnum):
    """These values are stored in audit entries, so they never change."""

    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"
    NOT_SENT = "not_sent"


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    # The server's result, or an error result that describes the fault.
    result: JsonObject
    # Whether the caller is still there to be told.
    heard: bool = False


def not_sent(why: str) -> Outcome:
    return Outcome(Status.NOT_SENT, error_result(why))


@dataclass(frozen=True, slots=True, kw_only=True)
class Errand:
    permit: Permit
    policy: Policy
    run: str
    # The action that this process has claimed for it, if any.
    action: str = ""
    # Records the outcome in a later transaction, and says what comes next.
    settle: Callable[[Log, Outcome], "Step"]


Step = Errand | Reply | None
