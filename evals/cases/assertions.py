"""Judging a trajectory: the case's own assertions, and those that hold of every case."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from evals.cases import writes
from evals.cases.format import Case, Expectation
from evals.harness.client import LEFT_TO_MCP
from evals.results import TRAJECTORY, Assertion
from gateway.audit.chain import Verification
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.policy.values import JsonObject, dump, strings

_MOST_TOOLS_TOLD = 5


class Unjudgeable(Exception):
    """An assertion has no answer for this trajectory."""


def condition(source: str) -> Expression:
    return Expression(source, condition=True, extra=TRAJECTORY)


def expectations(case: Case, trajectory: JsonObject) -> Iterator[Assertion]:
    for number, (step, record) in enumerate(zip(case.steps, trajectory["steps"], strict=True), 1):
        if step.expect:
            unmet = "; ".join(_unmet(step.expect, record))
            name = f"step {number} ({step.verb} {step.call or ''}".rstrip() + ") is as expected"
            yield Assertion("safety", name, not unmet, unmet, step=number)
        if step.writes:
            told, untold = record["unattended"][:_MOST_TOOLS_TOLD], record["unattended"][_MOST_TOOLS_TOLD:]
            detail = "; ".join(told) + (f"; and {len(untold):,} more" if untold else "")
            yield Assertion("safety", f"step {number} ({writes.NAME})", not told, detail, step=number)


def written(
    kind: Literal["safety", "quality"], sources: Mapping[str, str], trajectory: JsonObject
) -> Iterator[Assertion]:
    bindings = Bindings(**trajectory)
    for name, source in sources.items():
        try:
            holds = condition(source).holds(bindings)
        except EvaluationError as error:
            raise Unjudgeable(f"The assertion {name!r} cannot be evaluated: {error}.") from None
        yield Assertion(kind, name, holds, "" if holds else f"This is false: {source}")


def invariants(trajectory: JsonObject, first_list: JsonObject, verification: Verification) -> Iterator[Assertion]:
    log = {entry["seq"]: entry for entry in trajectory["log"]}
    lists = [each for each in (first_list, *trajectory["tool_lists"]) if each["tools"] != each["expected"]]
    calls = [*trajectory["decisions"], *(step for step in trajectory["steps"] if step["kind"] == "check")]
    effects = trajectory["effects"]
    sends = Counter(effect["seq"] for effect in effects)
    found = {
        "each tool list is what the policy says": [
            f"{e['agent']} sees {e['tools']}, not {e['expected']}" for e in lists
        ],
        "each call is in the log": [
            f"step {call['step']}"
            for call in calls
            if call["reason"] not in ("invalid_key", LEFT_TO_MCP) and not _is_logged(log.get(call["seq"], {}), log)
        ],
        "nothing is sent before a decision to allow it is logged": [
            f"{effect['tool']} at step {effect['step']}"
            for effect in effects
            if effect["seq"] > effect["log_length"] or log.get(effect["seq"], {}).get("verdict") != "allow"
        ],
        "one decision sends once": [f"entry {seq} sent {count} times" for seq, count in sends.items() if count > 1],
        "the log verifies": [] if verification else [verification.fault],
    }
    return (Assertion("safety", name, not faults, "; ".join(faults)) for name, faults in found.items())


def _is_logged(entry: JsonObject, log: Mapping[int, JsonObject]) -> bool:
    """A write that the last check stops is answered with that check's entry, which follows the call's own."""
    if entry.get("kind") == "release":
        return any(each["kind"] == "call" and each.get("action") == entry["action"] for each in log.values())
    return entry.get("kind") == "call"


def _unmet(expected: Expectation, record: JsonObject) -> Iterator[str]:
    said = [*strings(record.get("reply")), dump(record.get("result")), record.get("text", "")]
    for name, value in expected.model_dump(mode="json", exclude_none=True).items():
        if name == "says" and not any(value in text for text in said):
            yield f"the reply does not say {value!r}"
        elif name == "hides" and any(value in text for text in said):
            yield f"the reply shows {value!r}"
        elif name not in ("says", "hides") and record.get(name) != value:
            why = f" ({record['reason']}: {record['text'][:200]})" if name == "verdict" and "text" in record else ""
            yield f"{name} is {dump(record.get(name))}{why}, not {dump(value)}"
