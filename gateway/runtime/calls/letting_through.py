"""What `admit` does otherwise for a client's own tool: an approved call is not sent, but let through when it comes."""

from gateway.audit.log import Log
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Decision, Deny, Reason
from gateway.policy.hooks.arguments import as_decided, for_client, would_guess
from gateway.policy.values import JsonObject, digest_any_size, dump
from gateway.runtime.calls import repeats
from gateway.runtime.calls.requests import Hook, Request
from gateway.runtime.calls.waiting import is_staged
from gateway.runtime.sending import reported, writes
from gateway.runtime.sending.pending import Next, PendingSend
from gateway.runtime.state.actions import identity_of
from gateway.runtime.state.replies import Reply, denied, reply_about
from gateway.runtime.wording.agents import remarks

_NO_PLANS = Deny(Reason.CANNOT_WAIT, "A client runs its own tools at once, so they cannot be steps of a plan.")


class GoAhead(Reply, frozen=True, kw_only=True):
    """The only reply on which a client may run its tool. Others can say `allow` of something that ran earlier."""

    # The arguments to run it with, if an approver changed them, or a path must be given in full.
    edit: JsonObject | None = None


def at_its_entrance(policy: Policy, run: Run, request: Request, decision: Decision) -> Decision:
    """A hook cannot have the gateway send anything, and MCP cannot have a client run anything."""
    tool, hook = policy.tools.get(request.tool), request.hook
    if tool and (hook or tool.client) and not (hook and (tool.client, tool.remote_name) == (hook.client, hook.tool)):
        return Deny(Reason.UNKNOWN_TOOL, "No tool of this name is registered for this entrance.")
    return _NO_PLANS if hook and not isinstance(decision, Deny) and is_staged(run, decision) else decision


def approved_action(log: Log, run: Run, request: Request) -> Action | None:
    """One that was approved for this very call, or that its approver edited into this call."""
    queued = Action.objects.filter(run=run, tool=request.tool, hooked=True, state=Action.State.QUEUED)
    identity = identity_of(request.tool, request.arguments)
    for action in queued.filter(approval__expires_at__gt=log.now).select_related("approval"):
        if identity in (action.identity, identity_of(action.tool, action.arguments)):
            return action
    return None


def let_through(log: Log, run: Run, action: Action, request: Request, hook: Hook, worker: str) -> Next:
    """It passes the last check as any approved write does."""
    seq = repeats.answer_repeat(log, run, action, request.arguments).seq
    assert seq is not None
    if (edit := _edit_of(action.arguments, request, hook)) is not None and not _can_apply(hook, edit, action):
        why = f"A person approved this call only with other arguments. To run it, call {hook.tool} with: {dump(edit)}"
        return denied(Deny(Reason.REJECTED, " ".join([why, *remarks(action)])), seq)
    if pending := writes.begin(log, action, worker):
        return pending
    action = Action.objects.select_related("approval").get(id=action.id)
    return reply_about(action, *repeats.verdict_on(action), seq)


def leave_to_client(log: Log, step: Next, request: Request) -> None:
    if request.hook and isinstance(step, PendingSend) and step.tool.client:
        reported.await_report(log, step, request.hook.use(request.principal, step.allowed.arguments))


def go_ahead(pending: PendingSend, request: Request, hook: Hook) -> GoAhead:
    allowed, action = pending.allowed, pending.claims[0] if pending.claims else ""
    edit = _edit_of(allowed.arguments, request, hook)
    if would_guess(hook.client, hook.tool, hook.sent):
        edit = for_client(hook.client, allowed.arguments)
    return GoAhead(
        verdict=Allow.verdict, reason=allowed.reason, rule=allowed.rule, seq=pending.seq, action=action, edit=edit
    )


def _edit_of(approved: JsonObject, request: Request, hook: Hook) -> JsonObject | None:
    if digest_any_size(approved) == digest_any_size(request.arguments):
        return None
    return for_client(hook.client, approved)


def _can_apply(hook: Hook, edit: JsonObject, action: Action) -> bool:
    """Only if what the client would then run is just what was approved. It takes no other `cwd`, for one."""
    return hook.takes_edits and digest_any_size(as_decided(hook.client, hook.tool, edit, hook.cwd)) == digest_any_size(
        action.arguments
    )
