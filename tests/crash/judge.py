"""The promises, held against the tool server's and the client's own records. Each function yields its faults."""

import json
from collections import Counter

from django.db.models import Q

from gateway.audit.stored import verify_log
from gateway.models import Action, Allowance, AuditEntry, Payload, Run
from gateway.models.sealing import unseal
from gateway.runtime.state import holds
from tests.crash.store import QUORUM, prefix_of


def faults(store, workload):
    entries = {entry.seq: entry.fields for entry in AuditEntry.objects.order_by("seq")}
    for payload in Payload.objects.all():
        entries[payload.seq]["payload"] = unseal(payload.body) if payload.sealed else json.loads(payload.body)
    traffic = workload.traffic
    found = {
        "ran twice": ran_twice(store),
        "let through twice": let_through_twice(traffic),
        "ran without a committed decision": undecided(store, traffic, entries),
        "acknowledged and missing": missing(store, traffic, entries),
        "an allowance is overdrawn or miscounted": overdrawn(store, traffic, workload.allowances, entries),
        "a held call was told wrong": told_wrong(store, traffic),
        "a report is lost or logged twice": misrecorded(traffic, entries),
        "stuck": stuck(workload.intended),
        "not what the states say": misreported(store, workload.intended),
        "the log does not verify": filter(None, [verify_log().fault]),
    }
    return {promise: listed for promise, each in found.items() if (listed := list(each))}


def ran_twice(store):
    return (put for put, times in Counter(map(_canonical, store.puts())).items() if times > 1)


def let_through_twice(traffic):
    """People approve each use of the client's tool once, and the client asks for it several times."""
    ran = Counter(_canonical(arguments) for _, arguments, _ in traffic.client_ran)
    return (use for use, times in ran.items() if times > 1)


def undecided(store, traffic, entries):
    """Every call that arrived, reads too, uses up one decision. A write that needs approval needs its votes first."""
    decided, voters = Counter(), {}
    for entry in entries.values():
        if entry["kind"] == "vote" and entry["approve"]:
            voters.setdefault(entry["approval"], set()).add(entry["actor"])
        elif entry.get("verdict") == "allow" and entry["reason"] not in ("joined", "collected"):
            gated = entry["tool"] in ("put", "edit") and entry["kind"] != "undo"
            if not entry.get("provisional") and (not gated or len(voters.get(entry.get("approval"), ())) >= QUORUM):
                decided[entry["tool"].partition("_")[0], _canonical(entry["payload"])] += 1
    ran = [(call["tool"], call["arguments"]) for call in store.received()] + [use[:2] for use in traffic.client_ran]
    return Counter((tool.partition("_")[0], _canonical(arguments)) for tool, arguments in ran) - decided


def missing(store, traffic, entries):
    finished = {entry["call"] for entry in entries.values() if entry["kind"] == "outcome"}
    for tool, arguments, answer, _ in traffic.calls:
        entry = entries.get(answer.decision.get("seq"), {})
        # The database died with the call at its server, and the gateway said that it had no outcome to give.
        withheld = answer.reason == "log_unavailable"
        succeeded = (tool == "put_now" or answer.verdict == "allow") and not answer.get("isError")
        if (entry.get("tool"), entry.get("verdict"), entry.get("payload")) != (tool, answer.verdict, arguments):
            if not (withheld and entry.get("verdict") == "allow"):
                yield f"the call {tool} {arguments}"
        elif answer.verdict == "allow" and answer.reason != "collected" and not (withheld or entry["seq"] in finished):
            yield f"the outcome of {tool} {arguments}"
        elif succeeded and tool != "echo" and not store.applied(arguments["value"]):
            yield f"the effect of {tool} {arguments}"
    votes = [entry for entry in entries.values() if entry["kind"] == "vote"]
    logged = {(vote["approval"], vote["actor"], vote["ballot"], vote["approve"]) for vote in votes}
    yield from (f"the vote {vote}" for vote in traffic.votes if vote not in logged)


def overdrawn(store, traffic, allowances, entries):
    """People reject what is asked beyond an allowance, so all that ran under its prefix ran on it."""
    ran = Counter(map(prefix_of, store.puts() + [arguments for _, arguments, _ in traffic.client_ran]))
    logged = Counter(entry["approval"] for entry in entries.values() if entry.get("event") == "used")
    counted = dict(Allowance.objects.values_list("id", "used"))
    for prefix, given in allowances.items():
        uses, in_log, in_row = ran[prefix], logged[given.id], counted[given.id]
        if not uses <= in_log == in_row <= given.uses:
            yield f"{given.id} was given for {given.uses}: {uses} ran, {in_log} are logged, {in_row} counted"


def told_wrong(store, traffic):
    """A held call that is said to have succeeded has arrived, and the answer is the server's to this very call."""
    for _, arguments, answer, phase in traffic.calls:
        if phase != "holding":
            continue
        own = {"key": arguments["key"], "value": arguments["value"]}
        if answer.reason == "approved" and not answer.get("isError") and answer.get("structuredContent") != own:
            yield f"{arguments} got {answer}"
        elif answer.reason == "rejected" and store.applied(arguments["value"]):
            yield f"{arguments} ran, and got {answer}"


def misrecorded(traffic, entries):
    """The client repeats a report until it is answered, so each use that it ran has exactly one outcome."""
    outcomes = Counter(entry["call"] for entry in entries.values() if entry.get("reported"))
    states = dict(Action.objects.filter(hooked=True).values_list("sent_seq", "state"))
    ran = {answer["seq"] for _, _, answer in traffic.client_ran}
    for seq in ran | outcomes.keys():
        if (seq in ran, outcomes[seq], states.get(seq)) != (True, 1, "done"):
            yield f"the use of entry {seq} has {outcomes[seq]} outcomes, and is {states.get(seq)}"
    for seq, receipt in traffic.reports:
        if receipt["recorded"] and entries.get(receipt["seq"], {}).get("call") != seq:
            yield f"the receipt {receipt} is not for entry {seq}"


def stuck(intended):
    unsettled = Q(state__in=Action.OPEN) | Q(undo_state__in=Action.UNDO_OPEN) | Q(worker__gt="")
    for action in Action.objects.filter(unsettled):
        yield f"{action} is {action.state}, undo {action.undo_state!r}. {action.detail} {action.undo_detail}"
    yield from (f"{hold.action_id} is shown to have a caller" for hold in holds.alive())
    for run in Run.objects.filter(standing=False).exclude(state__in=("completed", "failed", "rolled_back")):
        # An interrupted run that applied nothing has nothing to roll back, and keeps that state.
        if run.state != "interrupted" or run.actions.filter(state="done").exists():
            yield f"{run} is {run.state}. {run.detail}"
    lost_a_step = set(Action.objects.filter(state="failed", outcome_seq=None).values_list("run", flat=True))
    for run in Run.objects.filter(id__in=intended):
        if run.state != (end := "failed" if run.id in lost_a_step else intended[run.id]):
            yield f"{run} is {run.state}, not {end}"


def misreported(store, intended):
    expected, contents = dict(store.originals), store.contents()
    for action in Action.objects.filter(hooked=False).select_related("run"):
        key, value = action.arguments["key"], action.arguments["value"]
        stands = action.state == "done" and action.undo_state != "undone"
        if stands:
            expected[key] = value
        if (action.state == "done") != store.applied(value):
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
