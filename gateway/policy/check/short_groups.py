"""Groups that have too few members for what the policy asks of them. People come and go, so this is never an error."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass

from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Mode
from gateway.policy.problems import Problem, some_of
from gateway.policy.tools import Tool
from gateway.policy.written.specs import REQUESTER

# A section and a name in it.
Item = tuple[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ShortGroup:
    group: str
    members: int
    needed: int
    # The tools and rules that it is to approve, or else the agents that it is to use.
    items: tuple[Item, ...]

    def __str__(self) -> str:
        names = some_of([f"rule {name}" if section == "rules" else name for section, name in self.items])
        if self.items[0][0] == "agents":
            return f"The group {self.group} has no members, so it lets nobody use {names}."
        if self.group == REQUESTER:
            if self.members:
                return f"{REQUESTER} is one person, too few for the quorum of {self.needed} on {names}."
            return f"Nobody is in a group that may use an agent, so no {REQUESTER} can confirm {names}."
        if not self.members:
            return f"The group {self.group} has no members, so nobody can approve {names}."
        has = f"{self.members} member{'s' * (self.members > 1)}"
        return f"The group {self.group} has {has}, too few for the quorum of {self.needed} on {names}."

    def problems(self) -> Iterator[Problem]:
        """One for each item, at the key that is the likelier mistake."""
        for item in self.items:
            key = "used_by" if item[0] == "agents" else "quorum" if self.members else "approvers"
            yield Problem((*item, key), str(self), warning=True)


def short_groups(policy: Policy, also: Collection[Item] = ()) -> list[ShortGroup]:
    """For what is switched on, and for the items in `also`."""
    agents = [spec for spec in policy.snapshot.agents.values() if spec.active]
    requesters = int(any(policy.members(group) for agent in agents for group in agent.used_by))
    found: dict[tuple[str, int, int, bool], dict[Item, None]] = defaultdict(dict)
    for item, group, needed in _needs(policy, also):
        if (members := requesters if group == REQUESTER else len(policy.members(group))) < needed:
            found[group, members, needed, item[0] == "agents"][item] = None
    return [
        ShortGroup(group=group, members=members, needed=needed, items=tuple(items))
        for (group, members, needed, _), items in sorted(found.items())
    ]


def _needs(policy: Policy, also: Collection[Item]) -> Iterator[tuple[Item, str, int]]:
    # Tools that agree in these have the same needs, and there can be thousands under the same rules.
    asks: dict[Hashable, bool] = {}
    for name, tool in policy.tools.items():
        if not (tool.active or ("tools", name) in also):
            continue
        kind = id(policy.guards[name]), tool.spec.approvers, tool.spec.mode, tool.spec.tier, not tool.spec.contact
        if first := kind not in asks:
            asks[kind] = _asks_its_own_group(policy, tool)
        if asks[kind]:
            yield ("tools", name), tool.spec.approvers, tool.spec.quorum
            for rule in policy.guards[name].rules if first else ():
                if rule.spec.quorum and not rule.spec.approvers:
                    yield ("rules", rule.name), tool.spec.approvers, rule.spec.quorum
    for name, spec in policy.snapshot.rules.items():
        if spec.approvers and (spec.active or ("rules", name) in also):
            yield ("rules", name), spec.approvers, spec.quorum or 1
    for name, agent in policy.snapshot.agents.items():
        if agent.active or ("agents", name) in also:
            yield from ((("agents", name), group, 1) for group in agent.used_by if group != REQUESTER)


def _asks_its_own_group(policy: Policy, tool: Tool) -> bool:
    guards = policy.guards[tool.name]
    asking = [rule.spec for rule in guards.rules if rule.spec.then == "ask"]
    if any(rule.approvers and rule.when == "true" and not rule.agents for rule in asking):
        return False
    return (
        (tool.spec.mode is not Mode.READ and tool.spec.contact is None)
        or tool.spec.tier == HUMAN_IN_THE_LOOP
        or any(not rule.approvers for rule in asking)
        or any(budget.spec.over == "ask" for budget in guards.budgets)
    )
