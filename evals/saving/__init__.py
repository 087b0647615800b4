"""A recorded run, saved as a case."""

import io
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import nullcontext
from heapq import merge

from ruamel.yaml import YAML

from evals.cases.files import parse_suite
from evals.harness import playing
from evals.harness.people import NO_REQUEST
from evals.harness.sandbox import sandbox
from evals.mutation.sources import expressions_in
from evals.replay.records import Record, records
from evals.saving.transcript import Transcript
from gateway.models import AuditEntry, Run
from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.values import JsonObject
from gateway.policy.visible import visible
from gateway.policy.written.specs import REQUESTER
from gateway.refusals import NotFound, Refused
from gateway.registry.in_force import current_policy


def case_from_run(run_id: str, pool: Executor | None = None) -> str:
    """A suite as YAML. The run is played once under the policy in force, and the case expects what happened then."""
    if (run := Run.objects.filter(id=run_id).first() if run_id.isprintable() else None) is None:
        raise NotFound(f"There is no run with the id {run_id}. `govsite runs list` shows the ids.")
    policy = current_policy()
    person = run.person if _goes_by_person(policy) and policy.may_use(run.person, run.agent) else ""
    transcript = Transcript(policy, run.started_at, person)
    for record in _records_of(run):
        transcript.take(record)
    if not transcript.recorded:
        raise Refused(f"Run {run.id} has no call whose arguments are stored, so there is nothing to save.")

    case: JsonObject = {"name": run.title or run.id, "agent": run.agent, "now": run.started_at.isoformat()}
    case |= {"people": {person: policy.groups_of(person)}, "as": person} if person else {}
    case |= {} if run.standing else {"review": run.review}
    case |= {} if run.tools is None else {"tools": run.tools}
    suite = {"suite": run.id, "cases": [case | {"steps": transcript.steps}]}
    [written] = parse_suite(_yaml(suite), run.id).suite.cases
    with nullcontext(pool) if pool else sandbox(1) as sandboxed:
        result = sandboxed.submit(playing.play, policy.snapshot, written).result()
    if result.error:
        raise Refused(f"Run {run.id} cannot be played under the policy in force. {result.error}")

    notes = [f"Saved from {run.id}. It expects the verdicts of policy version {policy.version}."]
    for number, (step, played) in enumerate(zip(transcript.steps, result.trajectory["steps"], strict=True), 1):
        if "call" in step:
            step["expect"] = {name: played[name] for name in ("verdict", "reason", "rule") if played.get(name)}
            if (was := transcript.recorded[number]) != played["verdict"]:
                notes.append(f"Step {number} was recorded as {was}. Played alone today, it is {played['verdict']}.")
        elif played.get("text") == NO_REQUEST:
            step["expect"] = {"outcome": "refused", "says": NO_REQUEST}
        elif "outcome" in played:
            step["expect"] = played["outcome"]
    notes += [f"Left out: {what} ({count})." for what, count in transcript.left_out.items()]
    return "".join(f"# {visible(note)}\n" for note in notes) + _yaml(suite)


def _goes_by_person(policy: Policy) -> bool:
    """Otherwise a case has no need of anyone's name."""
    snapshot = policy.snapshot
    personal = REQUESTER in approver_groups(snapshot) or any(each.credentials for each in snapshot.servers.values())
    return personal or any("person" in e.variables for e in expressions_in(snapshot))


def _records_of(run: Run) -> Iterator[Record]:
    """With those of the allowances that it relied on. One that is tied to no run is given and revoked outside it."""
    naming = AuditEntry.objects.filter(run=run.id, line__contains='"allowance":')
    outside = [records(approval=each, run="") for each in {entry.fields["allowance"] for entry in naming}]
    return merge(records(run=run.id), *outside, key=lambda record: int(record["seq"]))


def _yaml(document: JsonObject) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    # Escapes keep an agent's hidden characters off the terminal.
    yaml.default_flow_style, yaml.allow_unicode, yaml.width = False, False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(document, stream)
    return stream.getvalue()
