"""An approver's edit of a waiting action. Editing is not voting: it only makes earlier votes lapse."""

from django.conf import settings
from django.contrib.auth.models import User

from gateway.audit.log import Kind, Log
from gateway.audit.transactions import transact
from gateway.models import Action, Approval
from gateway.policy.decide import mend
from gateway.policy.decisions import Call, Deny
from gateway.policy.values import Json, dump, flaw
from gateway.policy.values import digest as digest_of
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import policy_at
from gateway.runtime.approvals.interventions import may_intervene
from gateway.runtime.approvals.votes import open_to
from gateway.runtime.sending.last_check import decide_again
from gateway.runtime.sending.previews import plan_preview
from gateway.runtime.sending.undo_plans import PLAN_COLUMNS, plan_undo
from gateway.runtime.state.actions import last_applied, questions_of
from gateway.runtime.state.approvals import ask_again
from gateway.runtime.state.ballots import ballot
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.runs import locked_run

_EDITED = ["arguments", "proposed_arguments", "edited_by", "repeat_of", "questions", "bundle", "preview", *PLAN_COLUMNS]


def edit(approval_id: str, action_id: str, user: User, arguments: Json, *, digest: str, via: str) -> Approval:
    """The new arguments are decided as if the agent had sent them, so an edit cannot reach what it may not."""
    _check_usable(arguments)

    def job(log: Log) -> Approval:
        policy = policy_at(log.head)
        approval = open_to(log, policy, user, approval_id)
        action = next(
            (each for each in approval.actions.filter(state=Action.State.WAITING) if each.id == action_id), None
        )
        if action is None:
            raise NotFound(f"Approval {approval.id} has no waiting action {action_id}.")
        if not may_intervene(policy, user.username, [action]):
            raise NotPermitted(f"Only an approver of {action.tool} can edit this step.")
        if digest != ballot(approval, policy):
            raise Refused("The request has changed since you opened it. Read it again, then edit.")
        call = Call(action.agent, action.tool, arguments)
        mended = mend(policy, call, depth=settings.GOVSITE_MAX_JSON_DEPTH).arguments
        if digest_of(mended) == digest_of(action.arguments):
            raise Refused("The arguments are the same as before.")

        if action.proposed_arguments is None:
            action.proposed_arguments = action.arguments
        action.arguments, action.edited_by, action.questions = mended, user.username, []
        action.repeat_of = last_applied(action.run_id, action.tool, mended)
        # The edited call has not been charged for.
        action.bundle = ""
        run = locked_run(log, action.run_id)
        if isinstance(decision := decide_again(log, policy, run, action), Deny):
            raise Refused(f"The policy denies the edited call. {decision.message}")
        action.questions = questions_of(decision)
        plan_undo(log, policy, action)
        plan_preview(policy, action)
        action.save(update_fields=_EDITED)
        log_decision(log, Kind.EDIT, run, action.tool, decision, mended, actor=user.username, via=via, **links(action))
        ask_again(log, policy, approval, f"{user.username} edited the arguments of {action.tool}.")
        return approval

    return transact(job)


def _check_usable(arguments: Json) -> None:
    if not isinstance(arguments, dict):
        raise Refused("The arguments must be a JSON object.")
    if fault := flaw(arguments, depth=settings.GOVSITE_MAX_JSON_DEPTH):
        raise Refused(f"The arguments cannot be used: {fault}.")
    if len(dump(arguments).encode()) > settings.GOVSITE_MAX_REQUEST_BYTES:
        raise Refused("The arguments are larger than GOVSITE_MAX_REQUEST_BYTES allows.")
