"""Sending what people have approved. Each action is decided again, as of this moment, and sent at most once."""

from functools import partial

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.decide import decide
from gateway.policy.decisions import WITHHELD, Ask, Call, Decision, Deny, Question, Reason
from gateway.runtime.actions import binding_of, end_action, questions_of, record_outcome
from gateway.runtime.approvals import ask_again, cancel_unsent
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
        log_decision(log, Kind.RELEASE, run, action.tool, decision, action.arguments, **links(action))
        withheld = not decision.rule and decision.reason in WITHHELD
        end_action(
            log, action, Action.State.REFUSED, "The agent no longer has this tool." if withheld else decision.message
        )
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

    seq = log_decision(log, Kind.RELEASE, run, action.tool, decision, action.arguments, **links(action))
    action.state, action.sent_seq, action.worker = Action.State.SENDING, seq, worker
    action.binding = binding_of(policy, action.tool)
    action.save()
    settle = partial(_settle, action_id=action.id)
    return Errand(permit=decision.permit(seq), policy=policy, run=run.id, action=action.id, settle=settle)


def decide_again(log: Log, policy: Policy, run: Run, action: Action) -> Decision:
    if run.key and run.key not in policy.snapshot.keys:
        return Deny(Reason.INVALID_KEY, "The key that asked for it has been revoked.")
    answered = frozenset(Question(**question).key for question in action.questions)
    return decide(policy, Call(run.agent, action.tool, action.arguments, answered), facts_of(log, run))


def _settle(log: Log, outcome: Outcome, *, action_id: str) -> None:
    action = Action.objects.select_related("approval").get(id=action_id)
    record_outcome(log, held_run(log, action.run_id), action, outcome)
    if action.approval and action.state == Action.State.FAILED:
        cancel_unsent(log, action.approval, "An earlier step failed.")
