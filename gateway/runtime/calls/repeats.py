"""A write that a run sends again joins the earlier action, or collects its outcome, and runs nothing."""

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Run
from gateway.policy.decisions import Allow, Ask, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.runtime.state.actions import identity_of
from gateway.runtime.state.approvals import expire_if_due
from gateway.runtime.state.entries import links, log_call
from gateway.runtime.state.replies import Reply, remarks, reply_about


def earlier_action(log: Log, run: Run, tool: str, arguments: JsonObject) -> Action | None:
    same = Action.objects.filter(run=run, identity=identity_of(tool, arguments))
    action = same.select_related("approval").last()
    if action and action.approval and expire_if_due(log, action.approval):
        action.refresh_from_db()
    return action


def answers_repeat(action: Action) -> bool:
    """A request that lapsed unanswered has no outcome to collect, so repeating it asks anew."""
    if action.state in Action.OPEN:
        return True
    lapsed = action.approval and action.approval.state in (Approval.State.EXPIRED, Approval.State.WITHDRAWN)
    return not (action.collected or lapsed)


def answer_repeat(log: Log, run: Run, action: Action, arguments: JsonObject) -> Reply:
    if action.state in Action.OPEN:
        verdict, reason = Allow.verdict if action.state == Action.State.BUNDLED else Ask.verdict, Reason.JOINED
    else:
        verdict = Deny.verdict if action.sent_seq is None else Allow.verdict
        reason = Reason.REJECTED if action.state == Action.State.CANCELLED else Reason.COLLECTED
    seq = log_call(log, Kind.CALL, run, action.tool, verdict, reason, arguments, **links(action))
    reply = reply_about(action, verdict, reason, seq)
    if not action.result:
        return reply
    ran = f"This is the result of your earlier request, which ran at {action.finished_at:%Y-%m-%dT%H:%M:%SZ}."
    return reply.with_note(" ".join([ran, "Nothing ran now.", *remarks(action)]))
