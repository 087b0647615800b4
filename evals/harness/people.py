"""The steps that people take in a case, through the same functions as the pages and the commands."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from django.contrib.auth.models import User

from evals.cases.format import Step
from evals.harness import memory
from gateway.models import Action, Approval, Run
from gateway.policy.controls.allowances import Terms
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import REQUESTER
from gateway.refusals import Refused
from gateway.registry.pausing import set_paused
from gateway.runtime.approvals import allowances, batches, edits, interventions, votes
from gateway.runtime.runs import task_runs
from gateway.runtime.state import ballots

VIA = "eval"
NO_REQUEST = "There is no such request."

# By the id of the approval.
Ballots = Mapping[str, str]


def request_of(steps: Sequence[JsonObject], reference: int | str | None) -> str:
    """The id of the approval, or else the action, that a step made. `last` prefers the latest approval."""
    records = (
        [steps[reference - 1]] if isinstance(reference, int) else [s for s in steps if s["kind"] in ("call", "finish")]
    )
    ids = [record[key] for key in ("approval", "action") for record in reversed(records) if record.get(key)]
    return str(ids[0]) if ids else ""


def shown_now() -> Ballots:
    """What someone who opens a request now is shown."""
    return {approval.id: ballots.ballot(approval) for approval in Approval.objects.all()}


def act(
    step: Step, steps: Sequence[JsonObject], agent: str, shown: Ballots | None = None, people: Collection[str] = ()
) -> JsonObject:
    """Raises Refused, as the person would be. Without `shown`, they have the request before them as it is now."""
    person = partial(_person, step, step.agent or agent, people)
    if step.pause or step.resume:
        set_paused(step.verb == "pause", actor=VIA)
        return {}
    if step.finish:
        run = task_runs.finish_run(_run_of(agent).id, actor=VIA)
        return {"run": run.id, "approval": run.approvals.filter(plan=True).values_list("id", flat=True).first() or ""}
    if step.allow:
        return _allow(step, step.agent or agent, person(), shown_now() if shown is None else shown)
    if step.revoke:
        given = [each["allowance"] for each in steps if "allowance" in each and step.given in (None, each["step"])]
        allowances.revoke(given[-1] if given else "none", person(), via=VIA)
        return {}
    if step.rollback:
        return {"run": interventions.roll_back(_run_of(agent).id, person(), via=VIA).id}
    if step.resolve:
        named = (
            Action.objects.filter(id=steps[step.resolve - 1].get("action")) if isinstance(step.resolve, int) else None
        )
        action = (Action.objects.filter(state=Action.State.UNKNOWN) if named is None else named).last()
        return {"run": interventions.resolve(action.id if action else "", person(), ran=step.ran, via=VIA).run_id}

    action = _action_of(steps, getattr(step, step.verb))
    approval = action.approval
    assert approval is not None
    user, ballot = person(approval), ballots.ballot(approval) if shown is None else shown.get(approval.id)
    if ballot is None:
        raise Refused(NO_REQUEST)
    if step.edit:
        edits.edit(approval.id, action.id, user, step.args, digest=ballot, via=VIA)
        return {"approval": approval.id, "tool": action.tool, "replaced": action.arguments}
    if step.along:
        ids, seen = {approval.id, *(_action_of(steps, each).approval_id for each in step.along)}, shown or shown_now()
        selected = {each: digest for each, digest in seen.items() if each in ids}
        if why := batches.vote_on_each(selected, user, approve=True, note=step.note, via=VIA).refused.get(approval.id):
            raise Refused(why)
    else:
        votes.vote(approval.id, user, approve=step.verb == "approve", digest=ballot, note=step.note, via=VIA)
    return {"approval": approval.id}


def standing(record: JsonObject) -> JsonObject:
    """The state of what a person's step was about, once the gateway has acted on it."""
    if "run" in record:
        return {"state": Run.objects.get(id=record["run"]).state}
    return {"state": Approval.objects.get(id=record["approval"]).state} if "outcome" in record else {}


def _allow(step: Step, agent: str, giver: User, shown: Ballots) -> JsonObject:
    assert step.allow is not None
    written, run = step.allow, _run_of(agent) if step.allow.run else Run(id="")
    terms = Terms(
        agent=agent,
        tools=written.tools,
        when=written.when,
        seconds=written.for_,
        person=written.person or run.person,
        run=run.id,
        labels=tuple(run.labels if written.labels is None else written.labels),
        uses=written.uses,
    )
    return {"allowance": allowances.give(terms, giver, shown=shown, via=VIA).allowance.id}


def _action_of(steps: Sequence[JsonObject], reference: int | str) -> Action:
    asked = Action.objects.exclude(approval=None)
    if isinstance(reference, int):
        action = asked.filter(id=steps[reference - 1].get("action")).first()
    else:
        action = asked.order_by("approval__created_at", "seq").last()
    if action is None:
        raise Refused(NO_REQUEST)
    return action


def _run_of(agent: str) -> Run:
    if (run := Run.objects.filter(agent=agent).first()) is None:
        raise Refused("The agent has no run yet.")
    return run


def _person(step: Step, agent: str, people: Collection[str], approval: Approval | None = None) -> User:
    group = step.as_ or ""
    if group in people:
        return memory.person(group)
    if group == REQUESTER:
        if not (name := (approval.run if approval else _run_of(agent)).person):
            raise Refused("The call is in nobody's name, so it has no requester.")
        return memory.person(name)
    taken = {approval.run.person, *approval.votes.values_list("username", flat=True)} if approval else set()
    fresh = (n for n in range(1, len(taken) + 2) if memory.member(group, n) not in taken)
    return memory.person(memory.member(group, step.person or next(fresh)))
