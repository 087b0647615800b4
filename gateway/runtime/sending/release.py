"""Sending what people have approved. Each action is decided again, as of this moment, and sent at most once."""

from functools import partial

from django.db.models import Q, QuerySet

from gateway.audit.log import Kind, Log
from gateway.identity.principals import key_in_force
from gateway.models import Action, Approval, Run
from gateway.models.sealing import seal
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.decide import decide
from gateway.policy.decisions import WITHHELD, Allow, Ask, Call, Decision, Deny, Question, Reason
from gateway.registry.in_force import policy_at
from gateway.runtime.approvals.votes import has_quorum
from gateway.runtime.sending import undo_plans
from gateway.runtime.sending.pending import Outcome, PendingSend, Step
from gateway.runtime.state.actions import binding_of, end_action, questions_of, record_outcome
from gateway.runtime.state.approvals import ask_again
from gateway.runtime.state.effects import before_sending
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import facts_of, held_run

_COLUMNS = ("id", "approval_id", "run_id", "binding", "state", "worker")


def next_in_queue(among: QuerySet[Action]) -> str | None:
    """An approval's actions go in order, and so do a run's actions on one server."""
    if not among.filter(state=Action.State.QUEUED, worker="").exists():
        return None
    relevant = Q(state__in=(Action.State.QUEUED, Action.State.UNKNOWN)) | Q(worker__gt="")
    rows = among.filter(relevant, approval__isnull=False)
    actions = list(rows.order_by("approval__decided_at", "seq").values_list(*_COLUMNS, named=True))
    halted = {action.approval_id for action in actions if action.worker or action.state != Action.State.QUEUED}
    busy = {(action.run_id, action.binding["server"]) for action in actions if action.worker}
    for action in actions:
        if action.approval_id not in halted and (action.run_id, action.binding["server"]) not in busy:
            return str(action.id)
        halted.add(action.approval_id)
    return None


def release(log: Log, action: Action, worker: str) -> Step:
    approval = action.approval
    assert approval is not None
    # A plan that is bound to stop halfway is better not begun.
    begun = approval.actions.exclude(state=Action.State.QUEUED).exists()
    steps = [action] if begun else [action, *approval.actions.exclude(id=action.id)]
    if not all(_cleared(log, approval, step) for step in steps):
        return None
    if not undo_plans.reads_target(action):
        return _send(log, action, worker)
    action.worker = worker
    action.save(update_fields=["worker"])
    return undo_plans.read_target(log, action, "before", partial(_compare, worker=worker, asked=approval.round))


def decide_again(log: Log, policy: Policy, run: Run, action: Action, *, delivering: bool = False) -> Decision:
    if run.key and not key_in_force(policy, run.key, log.now):
        return Deny(Reason.INVALID_KEY, "The key that asked for it has expired or been revoked.")
    answered = frozenset(Question(**question).key for question in action.questions)
    call = Call(run.agent, action.tool, action.arguments, answered, delivering, charged=bool(action.bundle))
    return decide(policy, call, facts_of(log, policy, run))


def refuse(log: Log, action: Action, denial: Deny) -> None:
    run = held_run(log, action.run_id)
    log_decision(log, Kind.RELEASE, run, action.tool, denial, action.arguments, **links(action))
    withheld = not denial.rule and denial.reason in WITHHELD
    end_action(log, action, Action.State.REFUSED, "The agent no longer has this tool." if withheld else denial.message)


def _cleared(log: Log, approval: Approval, action: Action) -> Allow | None:
    """Otherwise the action has been refused, or put to its approvers again."""
    policy, run = policy_at(log.head), held_run(log, action.run_id)
    decision = decide_again(log, policy, run, action)
    if isinstance(decision, Deny):
        refuse(log, action, decision)
    elif isinstance(decision, Ask):
        log_decision(log, Kind.RELEASE, run, action.tool, decision, action.arguments, **links(action))
        action.questions = questions_of(decision)
        action.save(update_fields=["questions"])
        ask_again(log, policy, approval, "There is a new reason to ask, which its approvers have not seen.")
    else:
        return decision
    return None


def _compare(log: Log, action: Action, outcome: Outcome, *, worker: str, asked: int) -> Step:
    approval = action.approval
    assert approval is not None
    if action.state != Action.State.QUEUED or action.worker != worker or approval.round != asked:
        return None
    if policy_at(log.head).paused:
        action.worker = ""
        action.save(update_fields=["worker"])
        return None
    reading = undo_plans.reading_of(outcome)
    if has_changed(log, approval, action, reading):
        undo_plans.note_before(log, action, outcome)
        ask_again(
            log, policy_at(log.head), approval, f"What {action.tool} would replace has changed since the request."
        )
        return None
    action.before = seal(reading)
    return _send(log, action, worker)


def has_changed(log: Log, approval: Approval, action: Action, reading: undo_plans.Reading) -> bool:
    """The target must be as its approvers saw it, or as an earlier step of their plan left it."""
    staged = undo_plans.stored(action.before)
    if not any(each and "value" in each for each in (staged, reading)):
        return False
    known = [staged]
    for step in approval.actions.filter(state=Action.State.DONE).exclude(after=""):
        follows = any(undo_plans.same(undo_plans.stored(step.before), each) for each in known)
        if follows and undo_plans.same_target(log, step, action):
            known.append(undo_plans.stored(step.after))
    return reading is None or not any(undo_plans.same(reading, each) for each in known)


def _send(log: Log, action: Action, worker: str) -> PendingSend | None:
    policy, run, approval = policy_at(log.head), held_run(log, action.run_id), action.approval
    assert approval is not None
    if (allowed := _cleared(log, approval, action)) is None:
        return None
    if not has_quorum(policy, approval):
        moved = any(each.binding != binding_of(policy, each.tool) for each in approval.actions.all())
        notice = "The tool or its server has changed." if moved else "The votes no longer make up the quorum."
        ask_again(log, policy, approval, notice, votes_lapse=moved)
        return None
    more = before_sending(log, policy, run, allowed) | links(action)
    seq = log_decision(log, Kind.RELEASE, run, action.tool, allowed, action.arguments, **more)
    action.state, action.sent_seq, action.worker = Action.State.SENDING, seq, worker
    action.binding, action.labels = binding_of(policy, action.tool), list(allowed.tool.spec.labels)
    if action.inverse:
        action.inverse["binding"] = binding_of(policy, action.inverse["tool"])
    elif allowed.tool.spec.mode is not Mode.READ and not action.irreversible:
        # Its tool was a read when it was asked for.
        action.irreversible = undo_plans.why_irreversible(log, action)
    action.save()
    settle = partial(_settle, policy=policy, action_id=action.id, allowed=allowed, worker=worker)
    permit = allowed.permit(seq)
    return PendingSend(permit=permit, policy=policy, tool=allowed.tool, run=run.id, claims=(action.id,), settle=settle)


def _settle(log: Log, outcome: Outcome, *, policy: Policy, action_id: str, allowed: Allow, worker: str) -> Step:
    action = Action.objects.get(id=action_id)
    record_outcome(log, policy, held_run(log, action.run_id), action, allowed, outcome)
    step = undo_plans.after_write(log, action, outcome, worker)
    reconsider(log, action.run_id)
    return step
