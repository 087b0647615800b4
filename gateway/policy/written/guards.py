"""Rules, preconditions and budgets as they are written down."""

from typing import Literal

from gateway.policy.written.fields import (
    Amount,
    Flag,
    Name,
    Names,
    PathText,
    PositiveDuration,
    Source,
    Spec,
    Text,
    ToolName,
    ToolNames,
)


class GuardSpec(Spec):
    """It covers the tools that it names and those with any of its tags, or all if it names neither."""

    tools: ToolNames = ()
    tags: Names = ()
    agents: Names = ()
    active: Flag = True

    def covers_tool(self, name: str, tags: tuple[str, ...]) -> bool:
        return not (self.tools or self.tags) or name in self.tools or any(tag in self.tags for tag in tags)

    def covers_agent(self, name: str) -> bool:
        return not self.agents or name in self.agents


class RuleSpec(GuardSpec):
    when: Source = "true"
    then: Literal["allow", "ask", "deny"]
    message: Text = ""


class PreconditionSpec(GuardSpec):
    after: ToolName
    # This call's argument: the earlier call's.
    match: dict[PathText, PathText] = {}
    within: PositiveDuration | None = None
    require: dict[Name, Source] = {}
    cite: Text = ""


class BudgetSpec(GuardSpec):
    per: Source = "agent"
    cost: Source = "1"
    limit: Amount
    window: PositiveDuration | None = None
    over: Literal["deny", "ask"] = "deny"
    enforce_when: Source = "true"
