"""The promises, each held against the tool server's own record. Each function yields the faults that it finds."""

import json
from collections import Counter

from django.db.models import Q

from gateway.audit.stored import verify_log
from gateway.models import Action, AuditEntry, Payload, Run
from gateway.models.sealing import unseal
from tests.crash.store import QUORUM


def faults(store, workload):
    entries = {entry.seq: entry.fields for entry in AuditEntry.objects.order_by("seq")}
    for payload in Payload.objects.all():
        entries[payload.seq]["payload"] = unseal(payload.body) if payload.sealed else json.loads(payload.body)
    found = {
        "ran twice": ran_twice(store),
        "ran without a committed decision": undecided(store, entries),
        "acknowledged and missing": missing(store, workload.traffic, entries),
        "stuck": stuck(workload.intended),
        "not what the states say": misreported(store, workload.intended),
        "the log does not verify": filter(None, [verify_log().fault]),
    }
    return {promise: listed for promise, each in found.items() if (listed := list(each))}


def ran_twice(store):
    return (put for put, times in Counter(map(_canonical, store.puts())).items() if times > 1)


def undecided(store, entries):
    """Every call that arrived, reads too, uses up one decision. A write that needs approval needs its votes first."""
    decided, voters = Counter(), {}
    for entry in entries.values():
        if entry["kind"] == "vote" and entry["approve"]:
            voters.setdefault(entry["approval"], set()).add(entry["actor"])
        elif entry.get("verdict") == "allow" and entry["reason"] not in ("joined", "collected"):
            gated = entry["tool"] == "put" and entry["kind"] != "undo"
            if not gated or len(voters.get(entry.get("approval"), ())) >= QUORUM:
                decided[entry["tool"].removesuffix("_now"), _canonical(entry["payload"])] += 1
    return Counter((call["tool"], _canonical(call["arguments"])) for call in store.received()) - decided


def missing(store, traffic, entries):
    finished = {entry["call"] for entry in entries.values() if entry["kind"] == "outcome"}
    for tool, arguments, answer in traffic.calls:
        entry = entries.get(answer.decision.get("seq"), {})
        if (entry.get("tool"), entry.get("verdict"), entry.get("payload")) != (tool, answer.verdict, arguments):
            yield f"the call {tool} {arguments}"
        elif answer.verdict == "allow" and answer.reason != "collected" and entry["seq"] not in finished:
            yield f"the outcome of {tool} {arguments}"
        elif tool == "put_now" and not answer.get("isError") and not store.applied(arguments["value"]):
            yield f"the effect of {tool} {arguments}"
    votes = [entry for entry in entries.values() if entry["kind"] == "vote"]
    logged = {(vote["approval"], vote["actor"], vote["ballot"], vote["approve"]) for vote in votes}
    yield from (f"the vote {vote}" for vote in traffic.votes if vote not in logged)


def stuck(intended):
    unsettled = Q(state__in=Action.OPEN) | Q(undo_state__in=Action.UNDO_OPEN) | Q(worker__gt="")
    for action in Action.objects.filter(unsettled):
        yield f"{action} is {action.state}, undo {action.undo_state!r}. {action.detail} {action.undo_detail}"
    for run in Run.objects.filter(standing=False).exclude(state__in=("completed", "failed", "rolled_back")):
        # An interrupted run that applied nothing has nothing to roll back, and keeps that state.
        if run.state != "interrupted" or run.actions.filter(state="done").exists():
            yield f"{run} is {run.state}. {run.detail}"
    for run in Run.objects.filter(id__in=intended):
        lost_a_step = run.actions.filter(state="failed", outcome_seq=None).exists()
        if run.state != (end := "failed" if lost_a_step else intended[run.id]):
            yield f"{run} is {run.state}, not {end}"


def misreported(store, intended):
    expected, contents = dict(store.originals), store.contents()
    arrived = {put["value"] for put in store.puts() if not {"undoes", "fail"} & put.keys()}
    for action in Action.objects.select_related("run"):
        key, value = action.arguments["key"], action.arguments["value"]
        stands = action.state == "done" and action.undo_state != "undone"
        if stands:
            expected[key] = value
        if (action.state == "done") != (value in arrived):
            yield f"{action} is {action.state}, and the record says otherwise"
        if stands and action.run.state in ("failed", "rolled_back"):
            yield f"{action} stands, though its run is {action.run.state}"
        if not stands and action.run_id in intended and action.run.state == "completed":
            yield f"{action} does not stand, though its plan is completed"
    yield from (
        f"{key} is {contents[key]!r}, not {value!r}" for key, value in expected.items() if contents[key] != value
    )


def _canonical(arguments):
    return json.dumps(arguments, sort_keys=True)
