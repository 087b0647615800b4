"""Counts in words, each with the filters that find just the entries that it counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from gateway.audit.index.counts import Counted
from gateway.audit.log import Kind
from gateway.policy.decisions import Reason

VERDICTS = {"allow": "allowed", "ask": "asked", "deny": "denied"}
# Such an entry answers a repeat or a held call from an earlier one. Nothing new is decided, and it is no further call.
_ANSWERS = (Reason.JOINED, Reason.COLLECTED, Reason.REJECTED)
_ALLOWED: dict[str, str] = {
    Reason.READ: "allowed as a read",
    Reason.ALLOWANCE: "allowed by an allowance",
    Reason.CONTACT: "allowed as a message",
    Reason.QUEUED: "allowed as a message",
}
_RELEASED: dict[str, str] = {Reason.APPROVED: "released after approval", Reason.ALLOWANCE: "released by an allowance"}
_AT_LAST_CHECK = {
    "allow": "passed the last check",
    "ask": "asked at the last check",
    "deny": "denied at the last check",
}
_ENDED = {"failed": "failed", "unknown": "may have run", "not_sent": "not sent", "cancelled": "cancelled"}
_OTHERS: dict[str, str] = {
    Kind.EDIT: "about edited arguments",
    Kind.ALLOWANCE: "about allowances",
    Kind.ACTION: "about actions",
    Kind.RUN: "about runs",
    Kind.POLICY: "about the policy, keys or groups",
    Kind.ACCOUNT: "about accounts",
    Kind.SERVER: "about connections",
}
_RESULT_FILTERS: dict[str, str] = {Kind.OUTCOME: "status", Kind.VOTE: "vote"}
_ORDER = (Kind.CALL, Kind.RELEASE, Kind.OUTCOME, Kind.UNDO, Kind.VOTE)


class Sort(NamedTuple):
    """Entries that one figure counts. What is left empty is not told apart."""

    words: str
    kind: str
    result: str = ""
    rule: str = ""


@dataclass(frozen=True, kw_only=True)
class Figure:
    entries: int
    words: str
    # The query of the audit list, or empty if it has no filter for them.
    query: str


def is_call(counted: Counted) -> bool:
    return counted.kind == Kind.CALL and counted.reason not in _ANSWERS


def by_verdict(counted: Counted) -> Sort | None:
    return Sort(VERDICTS.get(counted.result, counted.result), Kind.CALL, counted.result) if is_call(counted) else None


def in_detail(counted: Counted) -> Sort:
    kind, result, reason = counted.kind, counted.result, counted.reason
    match kind:
        case Kind.CALL if not is_call(counted):
            return Sort("answered from an earlier call", kind)
        case Kind.CALL if reason == Reason.RULE:
            return Sort(f"{VERDICTS.get(result, result)} by the rule {counted.rule}", kind, result, counted.rule)
        case Kind.CALL:
            return Sort(_why(result, reason), kind, result)
        case Kind.RELEASE:
            return Sort(_RELEASED.get(reason) or _AT_LAST_CHECK.get(result, result), kind, result)
        case Kind.OUTCOME:
            return Sort(_ENDED.get(result, result), kind, result)
        case Kind.UNDO:
            return Sort("by the gateway, for a preview or an undo", kind)
        case Kind.VOTE:
            return Sort("voted yes" if result == "approved" else "voted no", kind, result)
    return Sort(_OTHERS.get(kind, f"of the kind {kind}"), kind)


def figures(counts: Iterable[Counted], sort_of: Callable[[Counted], Sort | None], **filters: str) -> list[Figure]:
    """`filters` must find all of `counts`, and `sort_of` may go only by what a `Sort` holds and by the reason."""
    sorts: dict[Sort, list[Counted]] = defaultdict(list)
    for counted in counts:
        if sort := sort_of(counted):
            sorts[sort].append(counted)
    return [_figure(sort, sorts[sort], filters) for sort in sorted(sorts, key=_place)]


def grouped(counts: Iterable[Counted], by: str) -> dict[str, list[Counted]]:
    groups: dict[str, list[Counted]] = defaultdict(list)
    for counted in counts:
        groups[getattr(counted, by)].append(counted)
    return groups


def busiest_first(item: tuple[str, list[Counted]]) -> tuple[int, str]:
    return -sum(each.entries for each in item[1] if is_call(each)), item[0]


def _why(verdict: str, reason: str) -> str:
    if verdict == "allow":
        return _ALLOWED.get(reason, "allowed")
    if verdict == "ask":
        return "staged in a plan" if reason == Reason.STAGED else "asked a person"
    return f"denied: {reason.replace('_', ' ')}"


def _place(sort: Sort) -> tuple[int, bool, str, str]:
    return _ORDER.index(sort.kind) if sort.kind in _ORDER else len(_ORDER), not sort.result, sort.result, sort.words


def _figure(sort: Sort, counts: list[Counted], filters: dict[str, str]) -> Figure:
    reasons = ",".join(sorted({counted.reason for counted in counts}))
    own = {
        "kind": sort.kind,
        _RESULT_FILTERS.get(sort.kind, "verdict"): sort.result,
        "reason": reasons,
        "rule": sort.rule,
    }
    query = urlencode([(name, value) for name, value in (*filters.items(), *own.items()) if value], safe=",")
    return Figure(entries=sum(counted.entries for counted in counts), words=sort.words, query=query)
