"""The last check, which every write passes in the transaction that records its send. It changes nothing."""

from dataclasses import dataclass, replace

from gateway.audit.log import Log
from gateway.identity.principals import key_in_force, run_principal
from gateway.models import Action, Approval, Run
from gateway.models.sealing import unseal
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.controls import contact
from gateway.policy.controls.undo import decide_own
from gateway.policy.decide import decide
from gateway.policy.decisions import Allow, Ask, Call, Decision, Deny, Facts, Question, Reason
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.pending import Caller
from gateway.runtime.state.ballots import has_quorum
from gateway.runtime.state.replies import PAUSED
from gateway.runtime.state.runs import facts_of, locked_run

CONTACT_CHANGED = Deny(Reason.TOOL_INACTIVE, "The tool's contact settings changed while the message waited.")
NO_LONGER_COVERED = "The allowance that released it has ended, or no longer covers it."
_KEY_ENDED = Deny(Reason.INVALID_KEY, "The key that asked for it has expired or been revoked.")
_TOOL_CHANGED = Deny(Reason.NOT_SENT, "The tool or its server was changed just now, so nothing was sent. Try again.")


@dataclass(frozen=True, slots=True)
class Paused:
    """It stays as it is until agents are resumed."""


@dataclass(frozen=True, slots=True)
class AskAgain:
    """What its approvers agreed to no longer holds."""

    notice: str
    votes_lapse: bool = True


@dataclass(frozen=True, slots=True)
class Conflict:
    """An undo that could do harm, and needs a person."""

    why: str


Obstacle = Deny | Ask | Paused | AskAgain | Conflict


def last_check(log: Log, action: Action, caller: Caller | None = None) -> Allow | Obstacle:
    """`caller` is there for an unattended write alone."""
    policy, run = policy_at(log.head), locked_run(log, action.run_id)
    if action.undo_state == Action.Undo.QUEUED:
        # An undo is people's doing, so it needs no key, and a pause does not hold it.
        return _check_undo(policy, action, facts_of(log, policy, run))
    if policy.paused:
        return PAUSED if caller else Paused()
    if caller:
        return _check_unattended(log, policy, run, action, caller)
    if action.state == Action.State.BUNDLED:
        return _check_message(log, policy, run, action)
    assert action.approval is not None
    decision = decide_again(log, policy, run, action)
    if not isinstance(decision, Allow) or decision.allowance:
        return decision
    if action.approval.allowance:
        return AskAgain(NO_LONGER_COVERED)
    return _lacks_votes(policy, action.approval) or decision


def decide_again(log: Log, policy: Policy, run: Run, action: Action, *, delivering: bool = False) -> Decision:
    """As of this moment, with the questions that its approvers have seen taken as answered."""
    answered = frozenset(Question(**question).key for question in action.questions)
    call = Call(run.agent, action.tool, action.arguments, answered, delivering, charged=bool(action.bundle))
    facts = facts_of(log, policy, run)
    if released_by := action.approval and action.approval.allowance:
        # Nobody has voted on it, so it goes under that allowance or not at all.
        call = replace(call, answered=None)
        facts = replace(facts, allowances=[each for each in facts.allowances if each.id == released_by])
    return _lacks_key(log, policy, run) or decide(policy, call, facts)


def _check_unattended(log: Log, policy: Policy, run: Run, action: Action, caller: Caller) -> Decision:
    if log.next_seq == action.seq:
        # It was decided in this very transaction, and nothing has been logged since.
        return caller.decision
    if denial := _lacks_key(log, policy, run):
        return denial
    if not (run.standing or run_principal(policy, run, log.now)):
        return _KEY_ENDED
    decision = decide(policy, Call(run.agent, action.tool, action.arguments), facts_of(log, policy, run))
    if isinstance(decision, Deny):
        return decision
    # What was read is no longer its target, or it has become a message that must wait in a bundle.
    changed = action.binding != binding_of(policy, action.tool) or (isinstance(decision, Allow) and decision.queued)
    return _TOOL_CHANGED if changed else decision


def _check_message(log: Log, policy: Policy, run: Run, action: Action) -> Decision:
    decision = decide_again(log, policy, run, action, delivering=True)
    if not isinstance(decision, Allow):
        return decision
    settings = decision.tool.spec.contact
    if settings is None or (person := contact.person_of(policy.people, settings, action.arguments)) is None:
        return CONTACT_CHANGED
    return contact.over_ceiling(settings, contact.interruption(person), facts_of(log, policy, run), 0) or decision


def _check_undo(policy: Policy, action: Action, facts: Facts) -> Allow | Deny | Conflict:
    tool = action.inverse["tool"]
    if not action.undo_forced and action.inverse["binding"] != binding_of(policy, tool):
        return Conflict(f"The tool {tool} or its server has changed since the write.")
    return decide_own(policy, tool, unseal(action.undo_call), reading=False, facts=facts)


def _lacks_key(log: Log, policy: Policy, run: Run) -> Deny | None:
    return _KEY_ENDED if run.key and not key_in_force(policy, run.key, log.now) else None


def _lacks_votes(policy: Policy, approval: Approval) -> AskAgain | None:
    if has_quorum(policy, approval):
        return None
    if any(each.binding != binding_of(policy, each.tool) for each in approval.actions.all()):
        return AskAgain("The tool or its server has changed.")
    return AskAgain("The votes no longer make up the quorum.", votes_lapse=False)
