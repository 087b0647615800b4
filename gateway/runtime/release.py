"""Sending what people have approved. Each action is decided again, as of this moment, and sent at most once."""

from functools import partial

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.decide import decide
from gateway.policy.decisions import WITHHELD, Allow, Ask, Call, Decision, Deny, Question, Reason
from gateway.runtime.actions import binding_of, end_action, questions_of, record_outcome
from gateway.runtime.approvals import ask_again, cancel_unsent
from gateway.runtime.effects import before_sending
from gateway.runtime.entries import links, log_decision
from gateway.runtime.errands import Errand, Outcome
from gateway.runtime.policies import policy_at
from gateway.runtime.runs import facts_of, held_run
from gateway.runtime.votes import has_quorum

_COLUMNS = ("id", "approval_id", "run_id", "binding", "state", "worker")


def next_in_queue() -> str | None:
    """An approval's actions go in order, and so do a run's actions on one server."""
    states = (Action.State.QUEUED, Action.State.SENDING, Action.State.UNKNOWN)
    rows = Action.objects.filter(state__in=states, approval__isnull=False)
    actions = list(rows.order_by("approval__decided_at", "seq").values_list(*_COLUMNS, named=True))
    halted = {action.approval_id for action in actions if action.worker or action.state != Action.State.QUEUED}
    busy = {(action.run_id, action.binding["server"]) for action in actions if action.worker}
    for action in actions:
        if action.approval_id not in halted and (action.run_id, action.binding["server"]) not in busy:
            return str(action.id)
        halted.add(action.approval_id)
    return None


def release(log: Log, action: Action, worker: str) -> Errand | None:
    policy, run, approval = policy_at(log.head), held_run(log, action.run_id), action.approval
    assert approval is not None
    decision = decide_again(log, policy, run, action)
    if isinstance(decision, Deny):
        refuse(log, action, decision)
        cancel_unsent(log, approval, "An earlier step was refused.")
        return None
    if isinstance(decision, Ask):
        log_decision(log, Kind.RELEASE, run, action.tool, decision, action.arguments, **links(action))
        action.questions = questions_of(decision)
        action.save(update_fields=["questions"])
        ask_again(log, policy, approval, "There is a new reason to ask, which its approvers have not seen.")
        return None
    if not has_quorum(policy, approval):
        moved = action.binding != binding_of(policy, action.tool)
        notice = "The tool or its server has changed." if moved else "The votes no longer make up the quorum."
        ask_again(log, policy, approval, notice, votes_lapse=moved)
        return None

    more = before_sending(log, policy, run, decision) | links(action)
    seq = log_decision(log, Kind.RELEASE, run, action.tool, decision, action.arguments, **more)
    action.state, action.sent_seq, action.worker = Action.State.SENDING, seq, worker
    action.binding, action.labels = binding_of(policy, action.tool), list(decision.tool.spec.labels)
    action.save()
    settle = partial(_settle, policy=policy, action_id=action.id, allowed=decision)
    permit = decision.permit(seq)
    return Errand(permit=permit, policy=policy, tool=decision.tool, run=run.id, claims=(action.id,), settle=settle)


def decide_again(log: Log, policy: Policy, run: Run, action: Action, *, delivering: bool = False) -> Decision:
    key = policy.snapshot.keys.get(run.key)
    if run.key and (key is None or (key.expires_at is not None and key.expires_at <= log.now)):
        return Deny(Reason.INVALID_KEY, "The key that asked for it has expired or been revoked.")
    answered = frozenset(Question(**question).key for question in action.questions)
    call = Call(run.agent, action.tool, action.arguments, answered, delivering)
    return decide(policy, call, facts_of(log, policy, run))


def refuse(log: Log, action: Action, denial: Deny) -> None:
    log_decision(
        log, Kind.RELEASE, held_run(log, action.run_id), action.tool, denial, action.arguments, **links(action)
    )
    withheld = not denial.rule and denial.reason in WITHHELD
    end_action(log, action, Action.State.REFUSED, "The agent no longer has this tool." if withheld else denial.message)


def _settle(log: Log, outcome: Outcome, *, policy: Policy, action_id: str, allowed: Allow) -> None:
    action = Action.objects.select_related("approval").get(id=action_id)
    record_outcome(log, policy, held_run(log, action.run_id), action, allowed, outcome)
    if action.approval and action.state == Action.State.FAILED:
        cancel_unsent(log, action.approval, "An earlier step failed.")
