"""An action's inverse, and the readings of its target on each side of the write.

A reading is `{"value": ...}`, or `{"error": ...}` if the server refused the read, or None if no answer came.
"""

from collections.abc import Callable
from functools import partial

from gateway.audit.log import Log
from gateway.models import Action
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import Bindings, EvaluationError, ExpressionError
from gateway.policy.compiled import Policy
from gateway.policy.controls.undo import arguments_from, own_call_fault
from gateway.policy.values import JsonObject, digest, flaw, strings, value_of
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.pending import Outcome, Status, Step, not_sent
from gateway.runtime.sending.undo_calls import Purpose, own_call
from gateway.runtime.state.actions import binding_of
from gateway.runtime.state.replies import text_of
from gateway.runtime.state.runs import facts_of, held_run
from gateway.upstreams.secrets.redaction import REDACTED

Reading = JsonObject | None

_NO_INVERSE = "The policy names no way to undo this tool."
_LONGEST_CAUSE = 300


def stage_inverse(log: Log, policy: Policy, action: Action) -> None:
    """Record the tool's `undo` as it stands now. The caller saves the action."""
    undo = policy.tools[action.tool].spec.undo
    action.inverse = undo and undo.model_dump(mode="json") | {"binding": binding_of(policy, undo.tool)}
    action.before, action.preparing = "", reads_target(action)
    action.irreversible = "" if action.preparing else why_irreversible(log, action)


def reads_target(action: Action) -> bool:
    return bool(action.inverse and action.inverse["before"])


def read_target(log: Log, action: Action, purpose: Purpose, then: Callable[[Log, Action, Outcome], Step]) -> Step:
    before = action.inverse["before"]
    try:
        arguments = arguments_from(before["args"], _bindings(log, action))
    except (EvaluationError, ExpressionError) as error:
        return then(log, action, not_sent(f"Its arguments cannot be worked out: {error}."))
    return own_call(log, action, purpose, before["tool"], arguments, then)


def reading_of(outcome: Outcome) -> Reading:
    if outcome.status is Status.DONE and not flaw(value := value_of(outcome.unmasked), depth=128):
        return {"value": value}
    return {"error": text_of(outcome.unmasked)} if outcome.status is Status.FAILED and outcome.unmasked else None


def stored(sealed: str) -> Reading:
    reading: Reading = unseal(sealed) if sealed else None
    return reading


def same(one: Reading, other: Reading) -> bool:
    """By digest, as Python would take 1 for true."""
    return digest(one) == digest(other)


def same_target(log: Log, one: Action, other: Action) -> bool:
    """Whether one and the same call reads both. Two targets can well hold the same thing."""
    reads = [(action.inverse["before"], action) for action in (one, other)]
    try:
        calls = {digest([read["tool"], arguments_from(read["args"], _bindings(log, action))]) for read, action in reads}
    except (EvaluationError, ExpressionError):
        return False
    return len(calls) == 1


def note_before(log: Log, action: Action, outcome: Outcome) -> None:
    """The first reading, or a changed one. Approvers must see what follows from it before they vote."""
    reading = reading_of(outcome)
    action.before, action.preparing = seal(reading), False
    if reading and "value" in reading:
        action.irreversible = why_irreversible(log, action)
    else:
        action.irreversible = f"The gateway could not read what this replaces. {cause_of(outcome)}"
    action.save()


def prepare(log: Log, action: Action, worker: str, then: Callable[[Log, Action], Step] | None = None) -> Step:
    action.worker = worker
    action.save()
    return read_target(
        log, action, "before", partial(_prepared, sent=digest(action.arguments), worker=worker, then=then)
    )


def _prepared(
    log: Log, action: Action, outcome: Outcome, *, sent: str, worker: str, then: Callable[[Log, Action], Step] | None
) -> Step:
    # An edit may have overtaken the read.
    if action.preparing and action.worker == worker and digest(action.arguments) == sent:
        action.worker = ""
        note_before(log, action, outcome)
    return then(log, action) if then else None


def after_write(log: Log, action: Action, outcome: Outcome, worker: str, step: Step = None) -> Step:
    """Work out the undo and read the target once more. `step` is what follows."""
    if action.state != Action.State.DONE or not action.inverse or action.undo_state:
        return step
    work_out_undo(log, action, outcome)
    if not (action.undo_call and reads_target(action)):
        return step
    action.worker = worker
    action.save(update_fields=["worker"])
    return read_target(log, action, "after", partial(_note_after, worker=worker, step=step))


def _note_after(log: Log, action: Action, outcome: Outcome, *, worker: str, step: Step) -> Step:
    if action.worker == worker:
        action.after, action.worker = seal(reading_of(outcome)), ""
        action.save(update_fields=["after", "worker"])
    return step


def work_out_undo(log: Log, action: Action, outcome: Outcome | None) -> None:
    """With no outcome, a person has found that it ran, and only an undo that needs no result can be had."""
    try:
        bindings = _bindings(log, action)
        bindings = bindings.plus(result=value_of(outcome.unmasked)) if outcome else bindings
        action.undo_call = seal(_unredacted(arguments_from(action.inverse["args"], bindings), action))
    except (EvaluationError, ExpressionError, SealError) as error:
        action.undo_detail = f"The undo's arguments cannot be worked out: {str(error).rstrip('.')}."
    action.save(update_fields=["undo_call", "undo_detail"])


def why_irreversible(log: Log, action: Action) -> str:
    """As far as can be told before the write."""
    if not action.inverse:
        return _NO_INVERSE
    try:
        known = _unredacted(arguments_from(action.inverse["args"], _bindings(log, action), without="result"), action)
    except (EvaluationError, ExpressionError) as error:
        return f"The undo's arguments cannot be worked out: {error}."
    arguments = dict.fromkeys(action.inverse["args"]) | known
    denial = own_call_fault(policy_at(log.head), action.inverse["tool"], arguments, reading=False)
    return f"The undo would be refused. {denial.message}" if denial else ""


def cause_of(outcome: Outcome) -> str:
    return text_of(outcome.result).replace("\0", "")[:_LONGEST_CAUSE]


def _unredacted(arguments: JsonObject, action: Action) -> JsonObject:
    """Writing the marker back would destroy the secret that it stands for."""
    if any(REDACTED in text for text in set(strings(arguments)).difference(strings(action.arguments))):
        raise EvaluationError("what was read holds one of the server's secrets")
    return arguments


def _bindings(log: Log, action: Action) -> Bindings:
    policy = policy_at(log.head)
    if action.tool not in policy.tools or action.agent not in policy.snapshot.agents:
        raise EvaluationError("its tool or agent is gone")
    facts = facts_of(log, policy, held_run(log, action.run_id))
    bindings = bindings_for(policy, action.agent, policy.tools[action.tool], action.arguments, facts)
    before = stored(action.before)
    return bindings.plus(before=before["value"]) if before and "value" in before else bindings
