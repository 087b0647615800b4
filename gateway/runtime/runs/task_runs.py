"""Starting and ending runs. A task run has a short-lived key of its own."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from gateway.audit.log import Kind, Log, locked_log
from gateway.audit.transactions import transact
from gateway.identity.keys import RUN_KEY_PREFIX, key_digest, new_secret
from gateway.identity.principals import key_in_force
from gateway.models import Action, Approval, Run, Worker
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import reachable
from gateway.policy.decisions import Deny
from gateway.policy.values import flaw
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.last_check import decide_again
from gateway.runtime.sending.reported import lapse
from gateway.runtime.sending.stopping import refuse
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import end_action, questions_of
from gateway.runtime.state.approvals import close_unapproved, move_approval, open_approval
from gateway.runtime.state.run_endings import ending_of
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import change_run, locked_run, move_run

DEFAULT_LIFETIME = 3600
LONGEST_LIFETIME = 24 * 3600
LONGEST_TITLE = 200


def start_run(
    agent: str,
    *,
    launcher: str,
    tools: Collection[str] | None = None,
    review: str = Run.Review.EACH,
    title: str = "",
    lifetime: float = DEFAULT_LIFETIME,
    launcher_key: str = "",
    worker: str = "",
) -> tuple[Run, str]:
    """The run and its key, which cannot be had again. `worker` is the process whose death interrupts it."""
    _check_options(review, title, lifetime)
    secret = new_secret(RUN_KEY_PREFIX)
    with locked_log() as log:
        policy = policy_at(log.head)
        _check_reach(policy, agent, tools)
        key = key_in_force(policy, launcher_key, log.now)
        if launcher_key and not (key and key.launcher and key.agent == agent):
            raise NotPermitted(f"Only a launcher key of {agent} can start its runs.")
        run = Run.objects.create(
            id=new_id("run"),
            agent=agent,
            title=title,
            standing=False,
            key=launcher_key,
            person=key.person if key else "",
            key_digest=key_digest(secret),
            key_expires_at=log.now + timedelta(seconds=lifetime),
            launcher=launcher,
            worker=worker,
            review=review,
            tools=None if tools is None else sorted(set(tools)),
            started_at=log.now,
        )
        terms = {"person": run.person or None, "review": review, "tools": run.tools}
        log.append(Kind.RUN, agent=agent, run=run.id, state=run.state, actor=launcher, **terms)
    return run, secret


def finish_run(run_id: str, *, actor: str, failure: str = "") -> Run:
    """End a run. Its staged writes become one request, unless its launcher reports a `failure`."""

    def job(log: Log) -> Run:
        run = find_run(log, run_id)
        if run.standing or not _is_lost(log, run):
            _finish(log, run, actor, failure)
        else:
            interrupt(log, run, "Its key expired before it was finished.")
        return run

    def rehearsal(log: Log) -> None:
        run = find_run(log, run_id)
        for action in () if failure else run.actions.filter(state=Action.State.STAGED):
            decide_again(log, policy_at(log.head), run, action)

    return transact(job, rehearsal=rehearsal)


def find_run(log: Log, run_id: str) -> Run:
    if not (run_id.isprintable() and Run.objects.filter(id=run_id).exists()):
        raise NotFound(f"There is no run with the id {run_id}. `govsite runs list` shows the ids.")
    return locked_run(log, run_id)


def lost_runs(now: datetime) -> QuerySet[Run]:
    alive = Worker.alive(now).values("id")
    abandoned = Q(key_expires_at__lte=now) | (Q(worker__gt="") & ~Q(worker__in=alive))
    return Run.objects.filter(abandoned, state=Run.State.RUNNING, standing=False)


def interrupt(log: Log, run: Run, why: str) -> None:
    move_run(log, run, Run.State.INTERRUPTED, why)
    _drop_staged(log, run, "Its run was interrupted.")


def _is_lost(log: Log, run: Run) -> bool:
    return run.ended_at is None and run.key_expires_at is not None and run.key_expires_at <= log.now


def _finish(log: Log, run: Run, actor: str, failure: str) -> None:
    if run.ended_at is not None:
        raise Refused(f"Run {run.id} has already ended. It is {run.state}.")
    # Its client can no longer come back for these, so approving them would run nothing.
    for approval in run.approvals.filter(state=Approval.State.WAITING, actions__hooked=True):
        close_unapproved(log, approval, Approval.State.WITHDRAWN, why="Its run has ended.")
    for action in run.actions.filter(state=Action.State.QUEUED, hooked=True):
        lapse(log, action)
    if failure:
        move_run(log, run, Run.State.FAILED, _storable(failure), actor=actor)
        _drop_staged(log, run, "Its run failed.")
        for approval in run.approvals.filter(state=Approval.State.WAITING):
            close_unapproved(log, approval, Approval.State.WITHDRAWN, why="Its run failed.")
    elif staged := list(run.actions.filter(state=Action.State.STAGED)):
        _submit_plan(log, run, staged, actor)
    elif (ending := ending_of(run))[0] == Run.State.COMPLETED:
        move_run(log, run, *ending, actor=actor)
    else:
        move_run(log, run, Run.State.APPLYING, actor=actor)
        reconsider(log, run.id)


def _submit_plan(log: Log, run: Run, staged: list[Action], actor: str) -> None:
    """Each step is decided again, so that approvers see today's reasons and never a plan that will be denied."""
    policy = policy_at(log.head)
    for action in staged:
        decision = decide_again(log, policy, run, action)
        if isinstance(decision, Deny):
            move_run(log, run, Run.State.FAILED, "A step of its plan is denied. Nothing was applied.", actor=actor)
            refuse(log, action, decision)
            _drop_staged(log, run, "Another step of its plan is denied.")
            return
        action.questions = questions_of(decision) or action.questions
    plan = open_approval(log, policy, run, staged, plan=True)
    for action in staged:
        action_states.move(action, Action.State.WAITING, approval=plan, questions=action.questions)
    change_run(run, ended_at=log.now)
    move_approval(log, plan, Approval.State.WAITING, actor=actor, actions=[action.id for action in staged])


def _drop_staged(log: Log, run: Run, why: str) -> None:
    for action in run.actions.filter(state=Action.State.STAGED):
        end_action(log, action, Action.State.CANCELLED, why)


def _check_options(review: str, title: str, lifetime: float) -> None:
    if review not in Run.Review.values:
        raise Refused("review must be each or together.")
    if len(title) > LONGEST_TITLE or "\0" in title or flaw(title, depth=0):
        raise Refused(f"A title must be text of at most {LONGEST_TITLE} characters.")
    if not 0 < lifetime <= LONGEST_LIFETIME:
        raise Refused("A run's key can live for more than 0 s and at most 24h.")


def _check_reach(policy: Policy, agent: str, tools: Collection[str] | None) -> None:
    if agent not in policy.agents:
        raise NotFound(f"There is no agent named {agent}, or it is switched off.")
    if beyond := sorted(set(tools or ()).difference(tool.name for tool in reachable(policy, agent))):
        raise Refused(f"{agent} cannot reach {', '.join(beyond)}. A run can only narrow what its agent has.")


def _storable(text: str) -> str:
    return text[:1000].encode(errors="backslashreplace").decode().replace("\0", "")
