"""A send that the log has recorded, and what is to happen when its outcome is known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from gateway.audit.log import Log
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Permit
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject
from gateway.runtime.state.replies import Reply, error_result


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
    # Whether the caller is still there to be told.
    heard: bool = False


def not_sent(why: str) -> Outcome:
    return Outcome(Status.NOT_SENT, error_result(why))


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingSend:
    permit: Permit
    policy: Policy
    tool: Tool
    run: str
    # The actions that this process has claimed for it.
    claims: tuple[str, ...] = ()
    # Whether it is one of the gateway's own calls, of which the agent must see nothing.
    own: bool = False
    # Records the outcome in a later transaction, and says what comes next.
    settle: Callable[[Log, Outcome], "Step"]


Step = PendingSend | Reply | None
