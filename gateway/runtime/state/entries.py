"""The audit entries of decisions and their outcomes."""

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.policy.controls.approvers import naming, quorums_for
from gateway.policy.decisions import Allow, Ask, Decision, Deny, Reason
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import REQUESTER
from gateway.runtime.state.outcomes import Outcome

# An entry can never be erased, so it holds no message that may quote the arguments.
_QUOTING = frozenset({Reason.INVALID_ARGUMENTS, Reason.UNKNOWN_ARGUMENT})
_LONGEST_NAME = 128


def log_decision(
    log: Log, kind: Kind, run: Run, tool: str, decision: Decision, arguments: JsonObject | None, **more: Json
) -> int:
    if isinstance(decision, Deny):
        more |= {"cite": decision.cite, "message": "" if decision.reason in _QUOTING else decision.message}
    elif isinstance(decision, Allow) and decision.allowance:
        more |= {"allowance": decision.allowance.id, "giver": decision.allowance.giver}
    elif isinstance(decision, Ask) and (naming(decision.questions) or decision.tool.spec.approvers == REQUESTER):
        more |= {"approvers": quorums_for(decision.tool.spec.approvers, decision.tool.spec.quorum, decision.questions)}
    if isinstance(decision, Ask):
        more["also_asked"] = [question.rule for question in decision.questions[1:] if question.rule] or None
    return log_call(log, kind, run, tool, decision.verdict, decision.reason, arguments, rule=decision.rule, **more)


def log_call(
    log: Log, kind: Kind, run: Run, tool: str, verdict: str, reason: str, arguments: JsonObject | None, **more: Json
) -> int:
    return log.append(
        kind,
        agent=run.agent,
        person=run.person,
        key=run.key,
        run=run.id,
        tool=storable_name(tool),
        verdict=verdict,
        reason=reason,
        policy=log.head.policy_version,
        payload=arguments,
        **more,
    )


def log_outcome(log: Log, run: Run, tool: str, call: int, outcome: Outcome, **more: Json) -> int:
    fields: JsonObject = {"agent": run.agent, "run": run.id, "tool": tool, "call": call, "status": outcome.status}
    return log.append(Kind.OUTCOME, payload=outcome.result, person=run.person, **fields, **more)


def log_action(log: Log, action: Action, **more: Json) -> int:
    fields: JsonObject = {"agent": action.agent, "run": action.run_id, "tool": action.tool, "state": action.state}
    return log.append(Kind.ACTION, **fields, **links(action), **more)


def links(action: Action) -> JsonObject:
    return {"approval": action.approval_id, "action": action.id}


def storable_name(tool: str) -> str:
    """The name of an unknown tool is whatever the agent sent."""
    return tool[:_LONGEST_NAME].encode(errors="backslashreplace").decode().replace("\0", r"\0")[:_LONGEST_NAME]
