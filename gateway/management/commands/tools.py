from collections.abc import Sequence
from typing import Any

from django.core.management.base import CommandParser

from gateway.management.base import Failure, GovsiteCommand, Row, add_json_option, text
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import can_wait
from gateway.policy.decide import out_of_reach
from gateway.policy.decisions import Reason, RunFacts
from gateway.policy.tools import Tool
from gateway.registry.in_force import current_policy


class Command(GovsiteCommand):
    help = "What an agent can reach, what is withheld from it, and why."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent", type=text, metavar="AGENT")
        add_json_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        policy, agent = current_policy(), options["agent"]
        if agent not in policy.snapshot.agents:
            known = ", ".join(list(policy.snapshot.agents)[:20]) or "none yet"
            raise Failure(f"There is no agent named {agent}. Agents: {known}.")
        rows = [_row(policy, agent, tool) for tool in policy.tools.values()]
        if options["as_json"]:
            self.print_json(rows)
        else:
            self._describe(policy, agent, rows)

    def _describe(self, policy: Policy, agent: str, rows: Sequence[Row]) -> None:
        spec = policy.snapshot.agents[agent]
        self.say(f"{agent}: autonomy {spec.autonomy}, clearance {spec.clearance}")
        self.say(f"Scopes: {', '.join(spec.scopes) or 'none'}")
        self.say(f"Reaches {_share(rows)} registered tools.")
        for tag in sorted({tag for row in rows for tag in row["tags"]}):
            self.say(f"  {_share([row for row in rows if tag in row['tags']])} tagged {tag}")
        for title, reachable, columns in (
            ("Reachable", True, ["tool", "server", "mode", "tier", "can_wait", "hidden_arguments"]),
            ("Withheld", False, ["tool", "server", "why"]),
        ):
            if part := [{"tool": row["id"], **row} for row in rows if row["reachable"] is reachable]:
                self.say()
                self.say(f"{title} ({len(part)})")
                self.table(part, columns, indent="  ")


def _row(policy: Policy, agent: str, tool: Tool) -> Row:
    denial = out_of_reach(policy, agent, tool.name, RunFacts())
    held = set(policy.snapshot.agents[agent].scopes) - policy.forbidden
    why = denial.message if denial else None
    if denial and denial.reason == Reason.AGENT_INACTIVE:
        # The denial's own words are addressed to the agent.
        why = "The agent is switched off."
    return {
        "id": tool.name,
        "server": tool.spec.server,
        "mode": tool.spec.mode,
        "tier": tool.spec.tier,
        "tags": list(tool.spec.tags),
        "scopes": sorted(tool.scopes),
        "reachable": denial is None,
        "reason": denial.reason if denial else None,
        "why": why,
        "can_wait": denial is None and can_wait(policy, agent, tool),
        "hidden_arguments": sorted({str(path) for path, scope in tool.argument_scopes if scope not in held}),
    }


def _share(rows: Sequence[Row]) -> str:
    return f"{sum(row['reachable'] for row in rows)} of {len(rows)}"
