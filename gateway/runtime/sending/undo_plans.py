"""How a write is to be undone. The plan is its tool's `undo` as it stood, kept in the action's column `inverse`."""

from gateway.audit.log import Log
from gateway.models import Action
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import Bindings, EvaluationError, ExpressionError
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.read_when import as_called
from gateway.policy.controls.undo import arguments_from, own_call_fault
from gateway.policy.tools import Tool
from gateway.policy.values import REDACTED, JsonObject, strings, value_of
from gateway.registry.in_force import policy_at
from gateway.runtime.state.outcomes import Outcome
from gateway.runtime.state.replies import text_of
from gateway.runtime.state.runs import facts_of, locked_run

# `{"value": ...}`, or `{"error": ...}` if the server refused the read, or None if no answer came.
TargetState = JsonObject | None

PLAN_COLUMNS = ("inverse", "before", "preparing", "irreversible")
_NO_UNDO = "The policy names no way to undo this tool."
_LONGEST_CAUSE = 300


def plan_undo(log: Log, policy: Policy, action: Action) -> None:
    """Record the tool's `undo` as it stands now. The caller saves `PLAN_COLUMNS`."""
    spec = as_called(policy, policy.tools[action.tool], action.arguments).spec
    undo = None if spec.mode is Mode.READ else spec.undo
    action.inverse = undo and undo.model_dump(mode="json") | {"binding": binding_of(policy, undo.tool)}
    action.before, action.preparing = "", reads_target(action)
    action.irreversible = "" if action.preparing or spec.mode is Mode.READ else why_irreversible(log, action)


def plan_as_sent(log: Log, action: Action, tool: Tool) -> JsonObject:
    """The plan's columns at the moment of the write."""
    if action.inverse:
        binding = binding_of(policy_at(log.head), action.inverse["tool"])
        return {"inverse": action.inverse | {"binding": binding}, "before": action.before}
    # Its tool may have been a read when it was asked for.
    return {} if tool.spec.mode is Mode.READ else {"irreversible": action.irreversible or _NO_UNDO}


def reads_target(action: Action) -> bool:
    return bool(action.inverse and action.inverse["before"])


def stored(sealed: str) -> TargetState:
    state: TargetState = unseal(sealed) if sealed else None
    return state


def work_out_undo(log: Log, action: Action, outcome: Outcome | None) -> None:
    """With no outcome, a person has found that it ran, and only an undo that needs no result can be had."""
    try:
        bindings = bindings_of(log, action)
        bindings = bindings.plus(result=value_of(outcome.unmasked)) if outcome else bindings
        action.undo_call = seal(_unredacted(arguments_from(action.inverse["args"], bindings), action))
    except (EvaluationError, ExpressionError, SealError) as error:
        action.undo_detail = f"The undo's arguments cannot be worked out: {str(error).rstrip('.')}."
    action.save(update_fields=["undo_call", "undo_detail"])


def why_irreversible(log: Log, action: Action) -> str:
    """As far as can be told before the write."""
    if not action.inverse:
        return _NO_UNDO
    try:
        known = _unredacted(arguments_from(action.inverse["args"], bindings_of(log, action), without="result"), action)
    except (EvaluationError, ExpressionError) as error:
        return f"The undo's arguments cannot be worked out: {error}."
    arguments = dict.fromkeys(action.inverse["args"]) | known
    denial = own_call_fault(policy_at(log.head), action.inverse["tool"], arguments, reading=False)
    return f"The undo would be refused. {denial.message}" if denial else ""


def cause_of(outcome: Outcome) -> str:
    return text_of(outcome.result).replace("\0", "")[:_LONGEST_CAUSE]


def bindings_of(log: Log, action: Action) -> Bindings:
    policy = policy_at(log.head)
    if action.tool not in policy.tools or action.agent not in policy.snapshot.agents:
        raise EvaluationError("its tool or agent is gone")
    facts = facts_of(log, policy, locked_run(log, action.run_id))
    bindings = bindings_for(policy, action.agent, policy.tools[action.tool], action.arguments, facts)
    before = stored(action.before)
    return bindings.plus(before=before["value"]) if before and "value" in before else bindings


def _unredacted(arguments: JsonObject, action: Action) -> JsonObject:
    """Writing the marker back would destroy the secret that it stands for."""
    if any(REDACTED in text for text in set(strings(arguments)).difference(strings(action.arguments))):
        raise EvaluationError("what was read holds one of the server's secrets")
    return arguments
