"""The gateway's own calls for an action: logged, unmasked, stored encrypted, and never shown to the agent."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from gateway.audit.log import Kind, Log
from gateway.models import Action
from gateway.policy.controls.undo import decide_own
from gateway.policy.decisions import Deny
from gateway.policy.values import JsonObject
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.pending import Outcome, PendingSend, Step, not_sent
from gateway.runtime.state.entries import links, log_decision, log_outcome
from gateway.runtime.state.runs import held_run

Purpose = Literal["before", "after", "compare", "undo"]
# It gets the action as the later transaction finds it.
Then = Callable[[Log, Action, Outcome], Step]


def own_call(log: Log, action: Action, purpose: Purpose, tool: str, arguments: JsonObject, then: Then) -> Step:
    """The action must be saved, and claimed by this process."""
    policy, run = policy_at(log.head), held_run(log, action.run_id)
    decision = decide_own(policy, tool, arguments, reading=purpose != "undo")
    seq = log_decision(log, Kind.UNDO, run, tool, decision, arguments, sealed=True, purpose=purpose, **links(action))
    if isinstance(decision, Deny):
        return then(log, action, not_sent(decision.message))
    return PendingSend(
        permit=decision.permit(seq),
        policy=policy,
        tool=decision.tool,
        run=run.id,
        claims=(action.id,),
        own=True,
        settle=partial(_settle, action_id=action.id, purpose=purpose, tool=tool, seq=seq, then=then),
    )


def _settle(log: Log, outcome: Outcome, *, action_id: str, purpose: Purpose, tool: str, seq: int, then: Then) -> Step:
    action = Action.objects.get(id=action_id)
    whole = Outcome(outcome.status, outcome.unmasked or outcome.result)
    log_outcome(log, held_run(log, action.run_id), tool, seq, whole, sealed=True, purpose=purpose, **links(action))
    return then(log, action, outcome)
