"""Where the outcome of each kind of send goes."""

from gateway.audit.log import Log
from gateway.runtime.sending import reads, reported, targets, writes
from gateway.runtime.sending.pending import Next, PendingSend, Purpose
from gateway.runtime.state.outcomes import Outcome


def settle(log: Log, pending: PendingSend, outcome: Outcome) -> Next:
    """The transaction that records an outcome, and says what comes next."""
    if pending.tool.client:
        reported.take_back(pending)
    match pending.purpose:
        case Purpose.READ:
            return reads.finish(log, pending, outcome)
        case Purpose.SHOW | Purpose.PREVIEW:
            return targets.finish_showing(log, pending, outcome)
        case Purpose.BEFORE | Purpose.COMPARE | Purpose.RECHECK:
            return writes.resume(log, pending, outcome)
        case Purpose.WRITE:
            return writes.finish(log, pending, outcome)
        case Purpose.AFTER:
            return targets.finish_after(log, pending, outcome)
        case Purpose.UNDO:
            writes.finish_undo(log, pending, outcome)
            return None
