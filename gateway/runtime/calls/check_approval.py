"""The tool by which an agent waits for one of its own requests."""

from dataclasses import replace

from django.utils import timezone

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Consent, Run
from gateway.models.prepared import Select
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL, MAX_WAIT_SECONDS
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import waits
from gateway.policy.decide import out_of_reach
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.policy.schema import arguments as schemas
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.values import JsonObject
from gateway.runtime.calls.requests import Request
from gateway.runtime.state.approvals import close_unapproved, expire_if_due
from gateway.runtime.state.effects import take_labels
from gateway.runtime.state.entries import log_call, log_decision
from gateway.runtime.state.replies import Reply, denied, reply_about, text_part
from gateway.runtime.state.runs import locked_run, run_facts
from gateway.runtime.wording.agents import describe, remarks
from gateway.runtime.wording.requests import has_begun

NAME: str = CHECK_APPROVAL["name"]
RESULT_WITHHELD = "Its result is withheld, as you no longer have this tool."
_VALIDATOR = compile_schema(CHECK_APPROVAL["inputSchema"])
UNDER_WAY = (Action.State.WAITING, Action.State.QUEUED, Action.State.SENDING)
# A thousand waiting clients renew their waits over twenty times a second.
_ACTIONS = Select(Action, "approval_id = %s OR id = %s ORDER BY seq")
_APPROVAL = Select(Approval, "id = %s")


def seconds_to_wait(request: Request) -> float:
    if request.tool != NAME or not _VALIDATOR.is_valid(request.arguments) or request.arguments.get("withdraw"):
        return 0
    return float(min(request.arguments.get("wait_seconds", 0), MAX_WAIT_SECONDS))


def awaited_action(agent: str, request_id: str) -> Action | None:
    """The first of the request's actions that is still under way, unless waiting would bring it no further."""
    actions = _actions(agent, request_id)
    if any(action.state == Action.State.UNKNOWN for action in actions):
        return None
    # Once a client's own tool is approved, the next move is the client's.
    moving = [each for each in actions if each.state in ((Action.State.WAITING,) if each.hooked else UNDER_WAY)]
    return next((action for action in moving if not _overdue(action)), None)


def answer(log: Log, policy: Policy, run: Run, request: Request) -> Reply:
    arguments = request.arguments
    fault = request.flaw or schemas.explain(_VALIDATOR, arguments)
    actions = [] if fault else _actions(run.agent, arguments["id"])
    actions = [action for action in actions if _same_person(locked_run(log, action.run_id), run)]
    if run.tools is not None and any(action.tool not in run.tools for action in actions):
        actions = []
    if denial := _denial(policy, run, fault, actions):
        return denied(denial, log_decision(log, Kind.CALL, run, NAME, denial, None if request.flaw else arguments))

    if (approval := actions[0].approval) and _close_if_over(log, approval, withdraw=arguments.get("withdraw", False)):
        actions = _actions(run.agent, arguments["id"])
    # The first step that is not done says how the whole stands.
    lead = next((action for action in actions if action.state != Action.State.DONE), actions[-1])
    reason = Reason.READ if lead.state in Action.OPEN else Reason.COLLECTED
    # The result may be another run's, and reading it marks this run as calling the tool would have.
    labels = take_labels(run, [label for action in actions if action.sent_seq for label in action.labels])
    more = {"approval": lead.approval_id, "labels": labels or None}
    seq = log_call(log, Kind.CALL, run, NAME, Allow.verdict, reason, arguments, **more)
    reply = reply_about(lead, Allow.verdict, reason, seq)
    if approval and lead.state == Action.State.CANCELLED:
        reply = replace(reply, state=approval.state)
    ended = tuple(action.id for action in actions if action.state not in Action.OPEN)
    reply = replace(reply, result=_report(policy, run, actions, lead), collects=ended)
    return reply.telling_the_model(describe(lead), CHECK_APPROVAL) if lead.result and remarks(lead) else reply


def _same_person(one: Run, other: Run) -> bool:
    """People share an agent, and not its requests. It goes by their accounts, since a name can pass to another."""
    if one.key == other.key or not (one.person and other.person):
        return bool(one.person) == bool(other.person)
    return Consent.objects.filter(key=one.key, user__consents__key=other.key).exists()


def _denial(policy: Policy, run: Run, fault: str | None, actions: list[Action]) -> Deny | None:
    if run.agent not in policy.agents or not (actions or waits(policy, run.agent, run.tools)):
        # This name is in no registry, so the answer is the one for any tool that the agent does not have.
        return out_of_reach(policy, run.agent, NAME, run_facts(run))
    if fault:
        return Deny(Reason.INVALID_ARGUMENTS, f"Invalid arguments for {NAME}: {fault}")
    if not actions:
        return Deny(Reason.UNKNOWN_APPROVAL, "You have no request with this id. Use the id from the waiting reply.")
    return None


def _close_if_over(log: Log, approval: Approval, *, withdraw: bool) -> bool:
    if expire_if_due(log, approval):
        return True
    if withdraw and approval.state == Approval.State.WAITING:
        close_unapproved(log, approval, Approval.State.WITHDRAWN)
        return True
    return False


def _report(policy: Policy, run: Run, actions: list[Action], lead: Action) -> JsonObject:
    content: list[JsonObject] = []
    result: JsonObject = {}
    begun = len(actions) > 1 and any(map(has_begun, actions))
    for action in actions:
        content.append(text_part(describe(action, plan_has_begun=begun)))
        result = action.result or {}
        if result and out_of_reach(policy, run.agent, action.tool, run_facts(run)):
            result = {"content": [text_part(RESULT_WITHHELD)]}
        content.extend(result.get("content", ()))
    failed = lead.state not in (*UNDER_WAY, *Action.APPLIED, Action.State.BUNDLED, Action.State.STAGED)
    return (result if len(actions) == 1 else {}) | {"content": content, "isError": failed}


def _actions(agent: str, request_id: str) -> list[Action]:
    """By the id of an approval or, as an unattended write has none, of an action."""
    if not request_id.isprintable():
        return []
    found = _ACTIONS(request_id, request_id)
    actions = [action for action in found if action.agent == agent and (action.approval_id or action.id) == request_id]
    if actions and actions[0].approval_id:
        [approval] = _APPROVAL(request_id)
        for action in actions:
            action.approval = approval
    return actions


def _overdue(action: Action) -> bool:
    waiting = action.state == Action.State.WAITING
    return waiting and action.approval is not None and action.approval.expires_at <= timezone.now()
