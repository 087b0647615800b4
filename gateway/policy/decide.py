"""The decision on one call. Deny beats ask, and ask beats allow."""

from collections.abc import Iterator

from gateway.policy import controls
from gateway.policy.compiled import Policy
from gateway.policy.credentials import Credential, Mode
from gateway.policy.decisions import Allow, Ask, Call, Decision, Deny, Facts, Question, Reason, RunFacts
from gateway.policy.tools import Tool

HUMAN_IN_THE_LOOP = 4


def decide(policy: Policy, call: Call, facts: Facts) -> Decision:
    """It never raises: an error while deciding is a denial."""
    try:
        return _decide(policy, call, facts)
    except Exception as error:
        return on_error(error)


def on_error(error: Exception) -> Decision:
    return Deny(Reason.EVALUATION_ERROR, f"The call could not be decided ({type(error).__name__}). Tell an admin.")


def _decide(policy: Policy, call: Call, facts: Facts) -> Decision:
    if denial := out_of_reach(policy, call.agent, call.tool, facts.run):
        return denial
    agent, tool = policy.agents[call.agent], policy.tools[call.tool]
    if denial := controls.sends_scoped_argument(policy, agent.scopes, tool, call.arguments):
        return denial
    if denial := controls.breaks_schema(agent, tool, call.arguments):
        return denial

    questions = tuple(need_for_approval(agent, tool))
    if any(question.key not in (call.answered or ()) for question in questions):
        return Ask(tool, questions)
    return Allow(tool, call.arguments, Reason.READ if call.answered is None else Reason.APPROVED)


def out_of_reach(policy: Policy, agent_name: str, tool_name: str, run: RunFacts) -> Deny | None:
    """Why the agent cannot use the tool with any arguments. It does not rely on the tool list."""
    if (agent := policy.agents.get(agent_name)) is None:
        return Deny(Reason.AGENT_INACTIVE, "This agent is switched off. Stop, and tell the person you work for.")
    if (tool := policy.tools.get(tool_name)) is None:
        return Deny(Reason.UNKNOWN_TOOL, "No tool is registered under this name.")
    return (
        controls.switched_off(tool)
        or controls.not_pinned(tool)
        or controls.needs_forbidden_scope(policy, tool)
        or controls.lacks_scope(agent, tool)
        or controls.above_clearance(agent, tool)
        or controls.above_autonomy(agent, tool)
        or controls.outside_run(run, tool)
    )


def need_for_approval(agent: Credential, tool: Tool) -> Iterator[Question]:
    if tool.spec.tier == HUMAN_IN_THE_LOOP:
        yield Question(Reason.TIER_4, "The tool is tier 4, so a person decides every call.")
    if tool.spec.mode is not Mode.READ:
        yield Question(Reason.WRITE_NEEDS_APPROVAL, "It is a write, and no rule lets this agent make it unattended.")
