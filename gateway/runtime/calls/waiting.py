"""A call that must wait: for an approval of its own, as a step of its run's plan, or in a bundle of messages."""

from django.conf import settings

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Run
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import nobody_could_approve
from gateway.policy.controls.credentials import Mode
from gateway.policy.decisions import Allow, Ask, Deny, Question, Reason
from gateway.policy.values import JsonObject
from gateway.runtime.calls.rates import too_many_waiting
from gateway.runtime.sending import targets
from gateway.runtime.sending.pending import Caller, Next
from gateway.runtime.sending.previews import plan_preview
from gateway.runtime.sending.undo_plans import plan_undo
from gateway.runtime.state.actions import draft_action, end_action, questions_of
from gateway.runtime.state.approvals import close_unapproved, open_approval
from gateway.runtime.state.effects import before_sending
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.replies import Reply, denied, reply_about

_PART_OF_PLAN = Question(Reason.STAGED, "The run's writes are reviewed together.")


def is_staged(run: Run, decision: Allow | Ask) -> bool:
    return run.review == Run.Review.TOGETHER and decision.tool.spec.mode is not Mode.READ


def wait_for_person(
    log: Log,
    policy: Policy,
    run: Run,
    arguments: JsonObject,
    decision: Allow | Ask,
    earlier: Action | None,
    worker: str,
) -> Next:
    """`earlier` is the same call, if it has run before."""
    staged, tool = is_staged(run, decision), decision.tool
    questions = decision.questions if isinstance(decision, Ask) else ()
    asked = Ask(tool, (_PART_OF_PLAN, *questions) if staged else questions)
    # `decide` does not know that a plan makes even an unattended write wait.
    denial = nobody_could_approve(policy, tool.spec, asked.questions, run.person)
    if denial := denial or (_plan_is_full(run) if staged else too_many_waiting(log, run.agent)):
        return denied(denial, log_decision(log, Kind.CALL, run, tool.name, denial, arguments))
    action = draft_action(log, policy, run, tool, arguments, Action.State.STAGED if staged else Action.State.WAITING)
    action.questions = questions_of(asked)
    action.repeat_of = earlier
    action.approval = None if staged else open_approval(log, policy, run, [action])
    plan_undo(log, policy, action)
    plan_preview(policy, action)
    action.save(force_insert=True)
    seq = log_decision(log, Kind.CALL, run, tool.name, asked, arguments, **links(action))
    if action.preparing:
        # The agent passes the link on at once, so the request must be ready for its approver by then.
        return targets.begin_showing(log, action, worker, Caller(asked, seq))
    return reply_about(action, asked.verdict, asked.reason, seq, asked.rule)


def join_bundle(log: Log, policy: Policy, run: Run, allowed: Allow, arguments: JsonObject) -> Reply:
    queued = allowed.queued
    assert queued is not None
    action = draft_action(log, policy, run, allowed.tool, arguments, Action.State.BUNDLED)
    action.account, action.person = queued.interruption.account, queued.interruption.subject[:200]
    action.bundle, action.due_at = queued.bundle or new_id("bdl"), queued.due
    # "Queued" is all the answer that the agent is owed, so the same text after delivery is a new message.
    action.collected = True
    action.irreversible = "A message cannot be taken back."
    action.save(force_insert=True)
    more = before_sending(log, policy, run, allowed) | {"bundle": action.bundle}
    seq = log_decision(log, Kind.CALL, run, action.tool, allowed, arguments, **links(action), **more)
    return reply_about(action, allowed.verdict, allowed.reason, seq)


def take_back(log: Log, action_id: str) -> None:
    """The agent has been told that the call was denied."""
    action = Action.objects.get(id=action_id)
    if action.approval and action.approval.state == Approval.State.WAITING:
        close_unapproved(log, action.approval, Approval.State.WITHDRAWN)
    elif action.state in (Action.State.STAGED, Action.State.BUNDLED):
        end_action(log, action, Action.State.CANCELLED, "Its decision came too late.")


def _plan_is_full(run: Run) -> Deny | None:
    limit = settings.GOVSITE_MAX_WAITING
    if run.actions.filter(state=Action.State.STAGED).count() < limit:
        return None
    return Deny(Reason.TOO_MANY_WAITING, f"A plan can have {limit} steps (GOVSITE_MAX_WAITING). Finish this one.")
