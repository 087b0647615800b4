"""What became of a send."""

from dataclasses import dataclass, field
from enum import StrEnum

from gateway.policy.values import JsonObject
from gateway.runtime.state.replies import error_result


class Status(StrEnum):
    """These values are stored in audit entries, so they never change."""

    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"
    NOT_SENT = "not_sent"
    # Only a read can end so.
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    # The server's result, masked, or an error result that describes the fault.
    result: JsonObject
    # What expressions see. It is never stored as it is, nor shown.
    unmasked: JsonObject = field(default_factory=dict, repr=False)


def not_sent(why: str) -> Outcome:
    return Outcome(Status.NOT_SENT, error_result(why))
