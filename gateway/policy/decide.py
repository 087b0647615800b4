"""The decision on one call. Deny beats ask, and ask beats allow."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gateway.costs.ahead import grows_with, worked_out
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import Bindings, EvaluationError
from gateway.policy.compiled import Policy
from gateway.policy.controls import access, allowances, approvers, contact
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Autonomy, Credential, Mode
from gateway.policy.controls.messages import servers_arguments
from gateway.policy.controls.read_when import as_called
from gateway.policy.controls.rules import matching
from gateway.policy.decisions import Allow, Ask, Call, Charge, Decision, Deny, Facts, Question, Reason, RunFacts
from gateway.policy.history import Allowance
from gateway.policy.hooks.arguments import completed
from gateway.policy.schema.mending import Mending
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject, flaw

# A call that `mend` would change is denied for one of these, if its tool is in reach.
MENDABLE = frozenset({Reason.INVALID_ARGUMENTS, Reason.ARGUMENT_SCOPE, Reason.UNKNOWN_ARGUMENT})


@dataclass(slots=True)
class Findings:
    """What the guards have to say about a call that none of them denies."""

    allowed_by: str = ""
    questions: list[Question] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)


def decide(policy: Policy, call: Call, facts: Facts) -> Decision:
    """It never raises: an error while deciding is a denial."""
    try:
        return _decide(policy, call, facts)
    except Exception as error:
        return on_error(error)


def would_cover(policy: Policy, allowance: Allowance, call: Call, facts: Facts) -> bool:
    """Whether the call would be sent under this allowance, were it the only one."""
    decision = decide(policy, call, replace(facts, allowances=[allowance]))
    return isinstance(decision, Allow) and decision.allowance is not None


def mend(policy: Policy, call: Call, *, depth: int) -> Call:
    """The call as it is to be decided, shown and sent. Arguments that fit their schema are never changed.

    It goes by the schema as the agent sees it, which has no argument, and no default, that is out of its reach.
    """
    agent, tool = policy.agents.get(call.agent), policy.tools.get(call.tool)
    if agent is None or tool is None or tool.pin_fault:
        return call
    if tool.client:
        # Its client runs it as it came, so nothing is mended.
        arguments = completed(tool.client, tool.remote_name, call.arguments)
        return call if arguments == call.arguments else replace(call, arguments=arguments)
    mended = _mended(tool, agent, call.arguments, depth)
    return call if mended is None else replace(call, arguments=mended)


@grows_with(2)
def _mended(tool: Tool, agent: Credential, arguments: JsonObject, depth: int) -> JsonObject | None:
    try:
        if (view := tool.view_for(agent)).validator.is_valid(arguments):
            return None
        mended = Mending(view.schema).of(arguments)
    except Exception:
        # A schema can hold junk under a keyword that its draft ignores. The call is then denied as it came.
        return None
    return None if mended == arguments or flaw(mended, depth=depth) else mended


def on_error(error: Exception) -> Decision:
    return Deny(Reason.EVALUATION_ERROR, f"The call could not be decided ({type(error).__name__}). Tell an admin.")


def _decide(policy: Policy, call: Call, facts: Facts) -> Decision:
    if denial := out_of_reach(policy, call.agent, call.tool, facts.run):
        return denial
    agent, tool = policy.agents[call.agent], policy.tools[call.tool]
    if denial := (
        access.sends_scoped_argument(policy, agent.scopes, tool, call.arguments)
        or access.bare_ask(tool, call.arguments)
        or access.breaks_schema(agent, tool, call.arguments)
        or access.incomplete(tool, call.arguments)
    ):
        return denial
    outgoing = outgoing_arguments(tool, call.arguments)
    if denial := access.message_breaks_schema(tool, outgoing):
        return denial

    tool, found = as_called(policy, tool, outgoing), Findings()
    judged = outgoing if outgoing is call.arguments else call.arguments | outgoing
    if denial := _consult_guards(policy, tool, call, judged, facts, found):
        return denial
    questions = approvers.with_a_group(tool.spec, (*found.questions, *need_for_approval(agent, tool, found.allowed_by)))
    if denial := approvers.nobody_could_approve(policy, tool.spec, questions, facts.run.person):
        return denial
    if isinstance(grant := access.own_grant(tool, facts), Deny):
        return grant
    delivery = contact.Timing()
    if tool.spec.contact and not call.delivering:
        at_once = bool(questions) or call.answered is not None
        if isinstance(verdict := contact.deliver(policy.people, tool, call, facts, at_once=at_once), Deny):
            return verdict
        delivery = verdict

    charges = (*found.charges, *filter(None, [delivery.charge]))
    if allowance := allowances.answering(policy, tool, call, facts, questions):
        return Allow(tool, outgoing, Reason.ALLOWANCE, charges=charges, allowance=allowance, grant=grant)
    unanswered = any(question.key not in (call.answered or ()) for question in questions)
    if unanswered or approvers.have_changed(call.answered, questions):
        return Ask(tool, questions, charges)
    reason, rule = _why_allowed(tool, call, found, delivery)
    return Allow(tool, outgoing, reason, rule, charges, delivery.queued, grant=grant)


def out_of_reach(policy: Policy, agent_name: str, tool_name: str, run: RunFacts) -> Deny | None:
    """Why the agent cannot use the tool with any arguments. It does not rely on the tool list."""
    if (agent := policy.agents.get(agent_name)) is None:
        return Deny(Reason.AGENT_INACTIVE, "This agent is switched off. Stop, and tell the person you work for.")
    if (tool := policy.tools.get(tool_name)) is None:
        return Deny(Reason.UNKNOWN_TOOL, "No tool is registered under this name.")
    return (
        access.switched_off(tool)
        or access.not_pinned(tool)
        or access.needs_forbidden_scope(policy, tool)
        or access.lacks_scope(agent, tool)
        or access.above_clearance(agent, tool)
        or access.above_autonomy(agent, tool)
        or access.outside_run(run, tool)
    )


def outgoing_arguments(tool: Tool, arguments: JsonObject) -> JsonObject:
    """As the server gets them."""
    if tool.spec.contact is None:
        return arguments
    return servers_arguments(arguments, tool.spec.contact, contact.message_of(arguments).text)


def _consult_guards(
    policy: Policy, tool: Tool, call: Call, arguments: JsonObject, facts: Facts, found: Findings
) -> Deny | None:
    guards = policy.guards[tool.name]
    if not (guards.any or guards.watchers):
        return None
    if denial := access.misspells_argument(tool, call.arguments):
        return denial
    if denial := access.breaks_strict_schema(guards, policy.agents[call.agent], tool, call.arguments):
        return denial
    for broken in guards.broken:
        if broken.spec.covers_agent(call.agent):
            return on_guard_error(broken.name, EvaluationError("it does not compile"))
    bindings = bindings_for(policy, call.agent, tool, arguments, facts)
    return (
        apply_rules(policy, call, bindings, found)
        or apply_preconditions(policy, call, arguments, bindings, facts)
        or (None if call.charged else apply_budgets(policy, call, bindings, facts, found))
    )


def on_guard_error(name: str, error: EvaluationError) -> Deny | None:
    return Deny(Reason.EVALUATION_ERROR, f"{name} cannot judge this call: {str(error).rstrip('.')}.", name)


def apply_rules(policy: Policy, call: Call, bindings: Bindings, found: Findings) -> Deny | None:
    for rule, error in worked_out(matching, policy.guards[call.tool].rules, call.agent, bindings):
        if error:
            return on_guard_error(rule.name, error)
        if rule.spec.then == "deny":
            return rule.denial
        if rule.spec.then == "ask":
            found.questions.append(rule.question)
        else:
            found.allowed_by = found.allowed_by or rule.name
    return None


def apply_preconditions(
    policy: Policy, call: Call, arguments: JsonObject, bindings: Bindings, facts: Facts
) -> Deny | None:
    for precondition in policy.guards[call.tool].preconditions:
        if precondition.spec.covers_agent(call.agent) and (denial := precondition.check(arguments, bindings, facts)):
            return denial
    return None


def apply_budgets(policy: Policy, call: Call, bindings: Bindings, facts: Facts, found: Findings) -> Deny | None:
    for budget in policy.guards[call.tool].budgets:
        if not budget.spec.covers_agent(call.agent):
            continue
        try:
            if isinstance(charge := budget.charge(call.agent, bindings, facts), Deny):
                return charge
            over = budget.overdrawn(charge, bindings, facts)
        except EvaluationError as error:
            return on_guard_error(budget.name, error)
        if isinstance(over, Deny):
            return over
        found.questions.extend(filter(None, [over]))
        found.charges.append(charge)
    return None


def need_for_approval(agent: Credential, tool: Tool, allowed_by: str = "") -> Iterator[Question]:
    if tool.spec.tier == HUMAN_IN_THE_LOOP:
        yield Question(Reason.TIER_4, "The tool is tier 4, so a person decides every call.")
    unattended = tool.spec.contact is not None or (allowed_by and agent.autonomy is Autonomy.ACT)
    if tool.spec.mode is not Mode.READ and not unattended:
        yield Question(Reason.WRITE_NEEDS_APPROVAL, "It is a write, and no rule lets this agent make it unattended.")


def _why_allowed(tool: Tool, call: Call, found: Findings, delivery: contact.Timing) -> tuple[str, str]:
    if call.answered is not None:
        return Reason.APPROVED, ""
    if tool.spec.contact:
        return Reason.QUEUED if delivery.queued else Reason.CONTACT, ""
    return (Reason.READ, "") if tool.spec.mode is Mode.READ else (Reason.RULE, found.allowed_by)
