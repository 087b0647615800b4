"""Screen first, then move money: the verdict for a system that moves it elsewhere and reports what it saw."""

from collections.abc import Callable
from functools import cache

from gateway.policy.builtin_tools.definitions import MAX_VERDICT_SECONDS
from gateway.policy.cel.expressions import Bindings
from gateway.policy.controls.preconditions import Requirements
from gateway.policy.decisions import Reason
from gateway.policy.values import JsonObject

CITE = "31 CFR 501.603, 31 CFR 501.604, 50 U.S.C. 1705"

# Each must hold, and the first that does not is named. Callers script against these names and their order.
ASSERTIONS = {
    "transfer_seq_invalid": "args.transfer_seq > 0",
    "screen_present": "args.screen != null",
    "sdn_hit": 'args.screen.status != "hit"',
    "screen_error": 'args.screen.status != "error"',
    "screen_subject_mismatch": "args.screen.subject == args.subject",
    "screen_completion_precedes_execution": (
        "args.screen.completed_seq != null && args.screen.completed_seq < args.transfer_seq"
    ),
    "seq_out_of_range": "args.screen.completed_seq > 0",
    "sdn_version_pinned": "args.screen.sdn_list_version == args.required_sdn_version",
    "screen_not_clear": 'args.screen.status == "clear"',
}


def authorize(arguments: JsonObject, clock: Callable[[], float]) -> JsonObject:
    """`arguments` fit the tool's schema, and `clock` is monotonic. An error or an overrun is a DENY."""
    started = clock()
    evidence = {name: arguments.get(name) for name in ("subject", "transfer_seq", "required_sdn_version", "screen")}
    try:
        failing = _requirements().first_unmet(Bindings(args=evidence))
    except Exception:
        failing = Reason.EVALUATION_ERROR.value
    if clock() - started > min(arguments.get("deadline_s", MAX_VERDICT_SECONDS), MAX_VERDICT_SECONDS):
        failing = Reason.DEADLINE_EXCEEDED.value
    return {
        "decision": "ALLOW" if failing is None else "DENY",
        "failing_assertion": failing,
        "rule_cite": CITE if failing in ASSERTIONS else None,
        "sdn_list_version": arguments["required_sdn_version"],
        "evidence": evidence,
    }


@cache
def _requirements() -> Requirements:
    return Requirements(ASSERTIONS)
