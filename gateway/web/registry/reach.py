"""Who reaches what, and the reason for each gap."""

from dataclasses import dataclass

from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import can_wait
from gateway.policy.decide import out_of_reach
from gateway.policy.decisions import Reason, RunFacts
from gateway.policy.tools import Tool

_ANY_RUN = RunFacts()
_GAPS: dict[str, str] = {
    Reason.AGENT_INACTIVE: "agent off",
    Reason.TOOL_INACTIVE: "tool off",
    Reason.NOT_PINNED: "not pinned",
    Reason.FORBIDDEN_SCOPE: "forbidden",
    Reason.MISSING_SCOPE: "no scope",
}


@dataclass(frozen=True, kw_only=True)
class Reach:
    agent: str
    tool: Tool
    reached: bool
    # For a cell of the matrix, and then in full.
    word: str
    why: str = ""


def reach_of(policy: Policy, agent: str, tool: Tool) -> Reach:
    if denial := out_of_reach(policy, agent, tool.name, _ANY_RUN):
        # That one denial's words are addressed to the agent.
        why = "The agent is switched off." if denial.reason == Reason.AGENT_INACTIVE else denial.message
        return Reach(agent=agent, tool=tool, reached=False, word=_GAPS.get(denial.reason, denial.reason), why=why)
    hidden = sorted({str(path) for path, scope in tool.argument_scopes if scope not in policy.agents[agent].scopes})
    return Reach(
        agent=agent,
        tool=tool,
        reached=True,
        word="may ask" if can_wait(policy, agent, tool) else "reaches",
        why=f"Without the arguments {', '.join(hidden)}." if hidden else "",
    )
