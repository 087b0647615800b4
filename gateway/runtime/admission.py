"""The transaction that decides a call and logs it."""

import time
from functools import partial

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.credentials import Mode
from gateway.policy.decide import decide, out_of_reach
from gateway.policy.decisions import MISADDRESSED, Allow, Ask, Call, Decision, Deny, Reason
from gateway.policy.served import CHECK_APPROVAL
from gateway.runtime import bundles, checking, repeats
from gateway.runtime.actions import draft_action, questions_of
from gateway.runtime.approvals import open_approval
from gateway.runtime.effects import before_sending
from gateway.runtime.entries import links, log_decision
from gateway.runtime.errands import Errand
from gateway.runtime.outcomes import settle_read, settle_write
from gateway.runtime.policies import policy_at
from gateway.runtime.principals import principal_of
from gateway.runtime.rates import count_call, too_many_waiting
from gateway.runtime.replies import KEY_REFUSED, TOO_LATE, Reply, denied
from gateway.runtime.requests import Request
from gateway.runtime.runs import facts_of, run_of


def admit(log: Log, request: Request, *, deadline: float, worker: str) -> Reply | Errand:
    policy = policy_at(log.head)
    if principal_of(policy, request.principal.digest, log.now) != request.principal:
        return KEY_REFUSED
    run = run_of(log, policy, request.principal)
    if denial := count_call(log, policy, run.agent):
        # The arguments are not stored, so that the limit also bounds the disk that an agent can fill.
        return denied(denial, log_decision(log, Kind.CALL, run, request.tool, denial, None))
    if request.tool == CHECK_APPROVAL["name"]:
        return checking.answer(log, policy, run, request)

    decision = _decision(log, policy, run, request)
    if time.monotonic() >= deadline and not isinstance(decision, Deny):
        return _refuse(log, run, request, TOO_LATE)
    earlier = None
    if _may_be_repeat(policy, request, decision):
        earlier = repeats.earlier_action(log, run, request.tool, request.arguments)
        if earlier and repeats.answers_repeat(earlier):
            return repeats.answer_repeat(log, run, earlier, request.arguments)
    match decision:
        case Deny():
            return _refuse(log, run, request, decision)
        case Ask():
            return _park(log, policy, run, request, decision, earlier)
        case Allow() if decision.queued:
            return bundles.enqueue(log, policy, run, decision, request.arguments)
        case Allow():
            return _forward(log, policy, run, request, decision, worker)


def _decision(log: Log, policy: Policy, run: Run, request: Request) -> Decision:
    facts = facts_of(log, policy, run, request.arrived)
    if request.flaw:
        unusable = Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {request.tool}: {request.flaw}.")
        return out_of_reach(policy, run.agent, request.tool, facts.run) or unusable
    return decide(policy, Call(run.agent, request.tool, request.arguments), facts)


def _may_be_repeat(policy: Policy, request: Request, decision: Decision) -> bool:
    """A repeat runs nothing, so it is answered even when the first call has used up a budget or a precondition."""
    if isinstance(decision, Deny) and not decision.rule and decision.reason in MISADDRESSED:
        return False
    tool = policy.tools.get(request.tool)
    return isinstance(decision, Ask) or (tool is not None and tool.spec.mode is not Mode.READ)


def _refuse(log: Log, run: Run, request: Request, denial: Deny) -> Reply:
    arguments = None if request.flaw else request.arguments
    return denied(denial, log_decision(log, Kind.CALL, run, request.tool, denial, arguments))


def _park(log: Log, policy: Policy, run: Run, request: Request, asked: Ask, earlier: Action | None) -> Reply:
    if denial := too_many_waiting(log, run.agent):
        return _refuse(log, run, request, denial)
    action = draft_action(log, policy, run, asked.tool, request.arguments, Action.State.WAITING)
    action.questions = questions_of(asked)
    action.repeat_of = earlier if earlier and earlier.state == Action.State.DONE else None
    action.approval = open_approval(log, policy, run, [action])
    action.save(force_insert=True)
    seq = log_decision(log, Kind.CALL, run, request.tool, asked, request.arguments, **links(action))
    return repeats.reply_about(action, asked.verdict, asked.reason, seq, asked.rule)


def _forward(log: Log, policy: Policy, run: Run, request: Request, allowed: Allow, worker: str) -> Errand:
    more, claims = before_sending(log, policy, run, allowed), []
    if allowed.tool.spec.mode is Mode.READ:
        settle = partial(settle_read, policy=policy, run_id=run.id, allowed=allowed, seq=log.next_seq)
    else:
        action = draft_action(log, policy, run, allowed.tool, request.arguments, Action.State.SENDING)
        action.sent_seq, action.worker = action.seq, worker
        action.save(force_insert=True)
        more, claims = more | links(action), [action.id]
        settle = partial(settle_write, policy=policy, action_id=action.id, allowed=allowed)
    permit = allowed.permit(log_decision(log, Kind.CALL, run, request.tool, allowed, request.arguments, **more))
    return Errand(permit=permit, policy=policy, tool=allowed.tool, run=run.id, claims=tuple(claims), settle=settle)
