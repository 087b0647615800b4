"""The transaction that decides a call and logs it."""

import time
from dataclasses import replace

from django.conf import settings

from gateway.audit.log import Kind, Log
from gateway.costs.ahead import NotYet
from gateway.identity.principals import Principal, principal_of, run_principal, token_principal
from gateway.identity.tokens import stored_token
from gateway.models import Action, Run
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.resources import decide_resource, resources_as_tools
from gateway.policy.decide import MENDABLE, decide, mend, out_of_reach
from gateway.policy.decisions import MISADDRESSED, Allow, Ask, Call, Decision, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.registry.in_force import policy_at
from gateway.runtime.calls import check_approval, letting_through, repeats, waiting
from gateway.runtime.calls.rates import count_call
from gateway.runtime.calls.requests import Request
from gateway.runtime.sending import reads, writes
from gateway.runtime.sending.pending import Caller, Next
from gateway.runtime.sending.undo_plans import plan_undo
from gateway.runtime.state.actions import draft_action, last_applied
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.replies import KEY_REFUSED, PAUSED, TOO_LATE, Reply, denied
from gateway.runtime.state.runs import facts_of, locked_run, run_of


def admit(log: Log, request: Request, *, deadline: float, worker: str) -> Next:
    policy = policy_at(log.head)
    principal = as_it_stands(log, policy, request.principal)
    # Its person may have been renamed since it was authenticated, and is still the same person.
    if principal and principal.person != request.principal.person:
        request = replace(request, principal=replace(request.principal, person=principal.person))
    if principal != request.principal:
        return KEY_REFUSED
    run = run_of(log, policy, request.principal)
    if denial := count_call(log, policy, run.agent):
        # The arguments are not stored, so that the limit also bounds the disk that an agent can fill.
        return denied(denial, log_decision(log, Kind.CALL, run, request.tool, denial, None, method=request.method))
    if request.tool == CHECK_APPROVAL["name"]:
        return check_approval.answer(log, policy, run, request)

    if policy.paused:
        return _refuse(log, run, request, PAUSED)
    try:
        request, decision = _mend_and_decide(log, policy, run, request)
    except NotYet:
        if time.monotonic() < deadline:
            raise
        return _refuse(log, run, request, TOO_LATE)
    # The deadline stops an expression, which then fails.
    if time.monotonic() >= deadline and (not isinstance(decision, Deny) or decision.reason == Reason.EVALUATION_ERROR):
        return _refuse(log, run, request, TOO_LATE)
    if _may_be_repeat(policy, run, request, decision):
        if request.hook and (approved := letting_through.approved_action(log, run, request)):
            return letting_through.let_through(log, run, approved, request, request.hook, worker)
        earlier = repeats.earlier_action(log, run, request.tool, request.arguments)
        replaced = earlier and isinstance(decision, Allow) and repeats.withdraw_if_needless(log, earlier)
        if earlier and not replaced and repeats.answers_repeat(earlier):
            return repeats.answer_repeat(log, run, earlier, request.arguments)
    if isinstance(decision, Deny):
        return _refuse(log, run, request, decision)
    if isinstance(decision, Ask) or waiting.is_staged(run, decision):
        ran = last_applied(run.id, request.tool, request.arguments)
        return waiting.wait_for_person(log, policy, run, request.arguments, decision, ran, worker)
    if decision.queued:
        return waiting.join_bundle(log, policy, run, decision, request.arguments)
    policy = resources_as_tools(policy) if request.method else policy
    return send_now(log, policy, run, request.arguments, decision, worker)


def send_now(log: Log, policy: Policy, run: Run, arguments: JsonObject, allowed: Allow, worker: str) -> Next:
    if allowed.tool.spec.mode is Mode.READ:
        return reads.begin(log, policy, run, arguments, allowed)
    action = draft_action(log, policy, run, allowed.tool, arguments, Action.State.QUEUED)
    plan_undo(log, policy, action)
    action.save(force_insert=True)
    if action.preparing:
        # Its target is read first, so the decision that sends it is still to come.
        log_decision(log, Kind.CALL, run, action.tool, allowed, arguments, provisional=True, **links(action))
    return writes.begin(log, action, worker, Caller(allowed, action.seq))


def as_it_stands(log: Log, policy: Policy, principal: Principal) -> Principal | None:
    if principal.run:
        return run_principal(policy, locked_run(log, principal.run), log.now)
    if principal.audience:
        token = log.cached(("token", principal.digest), lambda: stored_token(principal.digest))
        return token_principal(policy, token, principal.key, principal.audience, log.now)
    return principal_of(policy, principal.digest, log.now)


def _mend_and_decide(log: Log, policy: Policy, run: Run, request: Request) -> tuple[Request, Decision]:
    decision = _decision(log, policy, run, request)
    if isinstance(decision, Deny) and decision.reason in MENDABLE and not (request.method or request.flaw):
        call = mend(policy, Call(run.agent, request.tool, request.arguments), depth=settings.GOVSITE_MAX_JSON_DEPTH)
        if call.arguments is not request.arguments:
            request = replace(request, arguments=call.arguments)
            decision = _decision(log, policy, run, request)
    return request, decision


def _decision(log: Log, policy: Policy, run: Run, request: Request) -> Decision:
    facts = facts_of(log, policy, run, request.arrived)
    if request.method:
        return decide_resource(policy, Call(run.agent, request.tool, request.arguments), facts)
    if request.flaw:
        unusable = Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {request.tool}: {request.flaw}.")
        decision: Decision = out_of_reach(policy, run.agent, request.tool, facts.run) or unusable
    else:
        decision = decide(policy, Call(run.agent, request.tool, request.arguments), facts)
    return letting_through.at_its_entrance(policy, run, request, decision)


def _may_be_repeat(policy: Policy, run: Run, request: Request, decision: Decision) -> bool:
    """A repeat runs nothing, so it is answered even when the first call has used up a budget or a precondition."""
    if request.method or (isinstance(decision, Deny) and not decision.rule and decision.reason in MISADDRESSED):
        return False
    tool = policy.tools.get(request.tool) if isinstance(decision, Deny) else decision.tool
    if tool is not None and tool.spec.mode is not Mode.READ:
        # A plan may well do the same thing twice.
        return run.review != Run.Review.TOGETHER
    return isinstance(decision, Ask)


def _refuse(log: Log, run: Run, request: Request, denial: Deny) -> Reply:
    arguments = None if request.flaw else request.arguments
    return denied(denial, log_decision(log, Kind.CALL, run, request.tool, denial, arguments, method=request.method))
