"""A write that a run sends again joins the earlier action, or collects its outcome, and runs nothing."""

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Run
from gateway.models.prepared import Select
from gateway.policy.controls.tool_list import listing_of
from gateway.policy.decisions import Allow, Ask, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.registry.in_force import policy_at
from gateway.runtime.state.actions import identity_of
from gateway.runtime.state.approvals import close_unapproved, expire_if_due
from gateway.runtime.state.entries import links, log_call
from gateway.runtime.state.replies import Reply, reply_about
from gateway.runtime.wording.agents import remarks

_LATEST = Select(Action, "run_id = %s AND identity = %s ORDER BY seq DESC LIMIT 1")


def earlier_action(log: Log, run: Run, tool: str, arguments: JsonObject) -> Action | None:
    action = next(iter(_LATEST(run.id, identity_of(tool, arguments))), None)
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
    verdict, reason = verdict_on(action)
    seq = log_call(log, Kind.CALL, run, action.tool, verdict, reason, arguments, **links(action))
    reply = reply_about(action, verdict, reason, seq)
    if not action.result:
        return reply
    ran = f"This is the result of your earlier request, which ran at {action.finished_at:%Y-%m-%dT%H:%M:%SZ}."
    said, policy = remarks(action), policy_at(log.head)
    note = " ".join([ran, "Nothing ran now.", *said])
    listing = listing_of(policy, run.agent, policy.tools[action.tool])
    return reply.with_note(note).telling_the_model(note, listing) if said else reply.with_note(note)


def verdict_on(action: Action) -> tuple[str, Reason]:
    """With its reason, for a call that is answered from this action."""
    if action.state in Action.OPEN:
        return Allow.verdict if action.state == Action.State.BUNDLED else Ask.verdict, Reason.JOINED
    reason = Reason.REJECTED if action.state == Action.State.CANCELLED else Reason.COLLECTED
    return Deny.verdict if action.sent_seq is None else Allow.verdict, reason


def withdraw_if_needless(log: Log, action: Action) -> bool:
    """The same call is now allowed at once. If its request still waits, that closes, so that it runs only once."""
    approval = action.approval
    if approval is None or approval.plan or approval.state != Approval.State.WAITING:
        return False
    why = "The policy has come to allow this call, and a repeat of it was sent in its place. Do not send it again."
    close_unapproved(log, approval, Approval.State.WITHDRAWN, why=why)
    return True
