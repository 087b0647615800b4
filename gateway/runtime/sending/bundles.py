"""Messages that wait to go out as one. They are actions, so they outlast the process that took them."""

from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.models.columns import new_id
from gateway.policy.compiled import Policy
from gateway.policy.controls import contact
from gateway.policy.controls.messages import servers_arguments
from gateway.policy.decisions import Allow, Ask, Decision, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.registry.in_force import policy_at
from gateway.runtime.calls.repeats import reply_about
from gateway.runtime.sending.pending import Outcome, PendingSend, Status
from gateway.runtime.sending.release import decide_again, refuse
from gateway.runtime.state import effects
from gateway.runtime.state.actions import draft_action, end_action, questions_of, record_outcome
from gateway.runtime.state.approvals import open_approval
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.replies import Reply, error_result, text_part
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import facts_of, held_run

_CHANGED = Deny(Reason.TOOL_INACTIVE, "The tool's contact settings changed while the message waited.")


def enqueue(log: Log, policy: Policy, run: Run, allowed: Allow, arguments: JsonObject) -> Reply:
    queued = allowed.queued
    assert queued is not None
    action = draft_action(log, policy, run, allowed.tool, arguments, Action.State.BUNDLED)
    action.account, action.person = queued.interruption.account, queued.interruption.subject[:200]
    action.bundle, action.due_at = queued.bundle or new_id("bdl"), queued.due
    # "Queued" is all the answer that the agent is owed, so the same text after delivery is a new message.
    action.collected = True
    action.irreversible = "A message cannot be taken back."
    action.save(force_insert=True)
    more = effects.on_accepting(log, run, allowed) | {"bundle": action.bundle}
    seq = log_decision(log, Kind.CALL, run, action.tool, allowed, arguments, **links(action), **more)
    return reply_about(action, allowed.verdict, allowed.reason, seq)


def next_due(among: QuerySet[Action]) -> str | None:
    due = among.filter(state=Action.State.BUNDLED, due_at__lte=timezone.now())
    return due.order_by("due_at").values_list("bundle", flat=True).first()


def deliver(log: Log, bundle: str, worker: str) -> PendingSend | None:
    """Each message is decided again. Those still allowed go out as one call, for one interruption."""
    policy = policy_at(log.head)
    actions = Action.objects.filter(state=Action.State.BUNDLED, bundle=bundle)
    decided = [(action, _decide(log, policy, action)) for action in actions]
    going = [(action, decision) for action, decision in decided if isinstance(decision, Allow)]
    for action, decision in decided:
        if isinstance(decision, Deny):
            refuse(log, action, decision)
        elif isinstance(decision, Ask):
            _put_to_a_person(log, policy, action, decision)
    return _send(log, policy, going, worker) if going else None


def _decide(log: Log, policy: Policy, action: Action) -> Decision:
    run = held_run(log, action.run_id)
    decision = decide_again(log, policy, run, action, delivering=True)
    if not isinstance(decision, Allow):
        return decision
    settings = decision.tool.spec.contact
    if settings is None or (person := contact.person_of(policy.people, settings, action.arguments)) is None:
        return _CHANGED
    return contact.over_ceiling(settings, contact.interruption(person), facts_of(log, policy, run), 0) or decision


def _put_to_a_person(log: Log, policy: Policy, action: Action, asked: Ask) -> None:
    run = held_run(log, action.run_id)
    action.state, action.questions = Action.State.WAITING, questions_of(asked)
    action.approval = open_approval(log, policy, run, [action])
    action.save()
    log_decision(log, Kind.RELEASE, run, action.tool, asked, action.arguments, **links(action))
    reconsider(log, run.id)


def _send(log: Log, policy: Policy, going: list[tuple[Action, Allow]], worker: str) -> PendingSend | None:
    first, allowed = going[0]
    tool, settings = allowed.tool, allowed.tool.spec.contact
    assert settings is not None
    text = contact.BETWEEN_MESSAGES.join(each.arguments[settings.text] for _, each in going)
    person = contact.person_of(policy.people, settings, first.arguments) or ""
    arguments = servers_arguments(first.arguments, settings, text)
    delivery = Allow(tool, arguments, Reason.CONTACT, charges=(contact.interruption(person),))
    if not tool.validator.is_valid(arguments):
        for action, _ in going:
            end_action(log, action, Action.State.REFUSED, _CHANGED.message)
        return None

    run, ids = held_run(log, first.run_id), [action.id for action, _ in going]
    more = effects.before_sending(log, policy, run, delivery) | {"bundle": first.bundle, "messages": ids}
    seq = log_decision(log, Kind.RELEASE, run, tool.name, delivery, arguments, **links(first), **more)
    Action.objects.filter(id__in=ids).update(state=Action.State.SENDING, sent_seq=seq, worker=worker)
    settle = partial(_settle, ids=ids, policy=policy, delivery=delivery)
    return PendingSend(
        permit=delivery.permit(seq), policy=policy, tool=tool, run=run.id, claims=tuple(ids), settle=settle
    )


def _settle(log: Log, outcome: Outcome, *, ids: list[str], policy: Policy, delivery: Allow) -> None:
    actions = list(Action.objects.filter(id__in=ids))
    if len({action.run_id for action in actions}) > 1 and outcome.status in (Status.DONE, Status.FAILED):
        # The server's answer may repeat the other runs' messages.
        delivered = {"content": [text_part("Delivered, together with other messages.")]}
        failed = error_result("The server refused the delivery.")
        outcome = Outcome(outcome.status, delivered if outcome.status is Status.DONE else failed, outcome.unmasked)
    for action in actions:
        record_outcome(log, policy, held_run(log, action.run_id), action, delivery, outcome)
        reconsider(log, action.run_id)
