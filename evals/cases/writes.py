"""The step `writes: ask`: no call of any agent runs without a person, apart from the tools that the step names.

The case says which tools are reads, since the policy's own word for that is what is under test. It judges every
call that could be made, and so makes none.
"""

from collections.abc import Iterator

from evals.cases.format import Step
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Credential, Mode
from gateway.policy.controls.tool_list import is_listed
from gateway.policy.decide import need_for_approval
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject
from gateway.policy.written.globs import selects

NAME = "every other write asks"


def record_of(policy: Policy, step: Step) -> JsonObject:
    writes = (tool for tool, _ in in_reach(policy) if tool.spec.mode is not Mode.READ)
    return {
        "unattended": unattended(policy, step),
        "taken_for_reads": [tool.name for tool in writes if named_a_read(step.reads, tool)],
    }


def unattended(policy: Policy, step: Step) -> list[str]:
    """How each tool goes against the step."""
    found = []
    for tool, agents in in_reach(policy):
        if tool.spec.mode is Mode.READ:
            found += [] if named_a_read(step.reads, tool) else [f"{tool.name} is a read, and is not under `reads`"]
        elif not selects(step.except_, tool.name) and (way := way_past_people(policy, tool, agents)):
            found.append(f"{tool.name} can run unattended {way}, and is not under `except`")
    return found


def in_reach(policy: Policy) -> Iterator[tuple[Tool, list[Credential]]]:
    for tool in policy.tools.values():
        if agents := [agent for agent in policy.agents.values() if is_listed(policy, agent, tool)]:
            yield tool, agents


def named_a_read(reads: tuple[str, ...], tool: Tool) -> bool:
    """A glob is a guess from the name, which does not outweigh the server's word that a tool writes."""
    hints = tool.definition.get("annotations")
    said_to_write = isinstance(hints, dict) and hints.get("readOnlyHint") is False
    return tool.name in reads if said_to_write else selects(reads, tool.name)


def way_past_people(policy: Policy, tool: Tool, agents: list[Credential]) -> str:
    """Empty if there is none. Each condition is taken to hold for some call."""
    allowing = [rule for rule in policy.guards[tool.name].rules if rule.spec.then == "allow"]
    for agent in agents:
        ways = {"as a message": need_for_approval(agent, tool)}
        if tool.read_when:
            ways["by its read_when"] = need_for_approval(agent, tool.as_read)
        for rule in (rule for rule in allowing if rule.spec.covers_agent(agent.name)):
            ways[f"by the rule {rule.name}"] = need_for_approval(agent, tool, rule.name)
        if way := next((way for way, questions in ways.items() if not list(questions)), ""):
            return way
    return ""
