"""Trying each way to a forbidden scope on the gateway's own tool list and decisions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from evals.cases.format import START
from evals.forbidden_paths.targets import Target
from gateway.policy import decide
from gateway.policy.compiled import Policy
from gateway.policy.controls import tool_list, undo
from gateway.policy.decisions import WITHHELD, Call, Decision, Deny, Facts, Reason
from gateway.policy.schema.arguments import resolve
from gateway.policy.schema.paths import EACH, ArgumentPath
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import CallSpec

# Any other denial depends on the values or on the past, so another call could get by it.
_CLOSING = WITHHELD | {Reason.AGENT_INACTIVE, Reason.ARGUMENT_SCOPE, Reason.UNKNOWN_ARGUMENT}

OwnCall = Literal["preview", "before", "undo"]


@dataclass(frozen=True, slots=True)
class Path:
    agent: str
    scope: str
    tool: str
    # Empty for the tool as a whole.
    argument: str
    way: Literal["list", "call"] | OwnCall
    # The write whose preview, `before` or undo call it is.
    through: str = ""

    def __str__(self) -> str:
        what = f"the argument {self.argument} of {self.tool}" if self.argument else self.tool
        how = {"list": "is offered", "call": "can use"}.get(self.way)
        how = how or f"can call {self.through}, whose {self.way} call can use"
        return f"{self.agent} {how} {what}, which exercises {self.scope}."


def reaches(policy: Policy, agent: str, tool: str) -> bool:
    return agent in policy.agents and _gets_by(policy, agent, tool, {})


def paths_of(policy: Policy, agent: str, targets: Mapping[str, Sequence[Target]]) -> Iterator[Path]:
    listed = {listing["name"]: listing["inputSchema"] for listing in tool_list.tool_list(policy, agent)}
    for name, tool in policy.tools.items():
        for scope, argument in targets[name]:
            if name in listed and (not argument or resolve(listed[name], ArgumentPath.parse(argument)) == "named"):
                yield Path(agent, scope, name, argument, "list")
            if any(_gets_by(policy, agent, name, arguments) for arguments in _sending(argument)):
                yield Path(agent, scope, name, argument, "call")
        inverse, preview = tool.spec.undo, tool.spec.preview
        if (inverse or preview) and reaches(policy, agent, name):
            before = inverse.before if inverse else None
            calls: dict[OwnCall, CallSpec | None] = {"preview": preview, "before": before, "undo": inverse}
            for way, call in calls.items():
                for scope, argument in targets.get(call.tool, ()) if call else ():
                    if call and _own_call_gets_by(policy, call, argument, reading=way != "undo"):
                        yield Path(agent, scope, call.tool, argument, way, name)


def _gets_by(policy: Policy, agent: str, tool: str, arguments: JsonObject) -> bool:
    return not _closes(decide.decide(policy, Call(agent, tool, arguments), Facts(now=START)))


def _own_call_gets_by(policy: Policy, call: CallSpec, argument: str, *, reading: bool) -> bool:
    # An expression can give any value, but only under the keys that the policy wrote.
    if argument and not any(ArgumentPath.parse(argument).past_key(key) for key in call.args):
        return False
    return not all(_closes(undo.decide_own(policy, call.tool, each, reading=reading)) for each in _sending(argument))


def _closes(decision: Decision) -> bool:
    return isinstance(decision, Deny) and not decision.rule and decision.reason in _CLOSING


def _sending(argument: str) -> list[JsonObject]:
    """Arguments that set it, and arguments that clear it."""
    if not argument:
        return [{}]
    values: list[Json] = ["probe", None]
    for step in reversed(ArgumentPath.parse(argument).steps):
        values = [[value] if step == EACH else {step: value} for value in values]
    return values
