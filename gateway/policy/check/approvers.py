"""Faults in who must approve."""

from collections.abc import Iterator

from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import GROUP_IN_THE_WAY
from gateway.policy.problems import Problem
from gateway.policy.written.specs import REQUESTER


def approver_problems(policy: Policy) -> Iterator[Problem]:
    """Warnings, since each fails closed."""
    snapshot = policy.snapshot
    for section, specs in (("tools", snapshot.tools), ("rules", snapshot.rules)):
        for name, spec in specs.items():
            if not spec.active or spec.approvers != REQUESTER:
                continue
            if REQUESTER in snapshot.groups:
                yield Problem((section, name, "approvers"), GROUP_IN_THE_WAY, warning=True)
            if not any(agent.active and agent.used_by for agent in snapshot.agents.values()):
                message = "No agent has used_by, so no call has a person to confirm it. Name their groups there."
                yield Problem((section, name, "approvers"), message, warning=True)
            if (spec.quorum or 1) > 1:
                message = f"{REQUESTER} is one person, so these calls are denied. Remove the quorum, or name a group."
                yield Problem((section, name, "quorum"), message, warning=True)
    for name, guards in policy.guards.items():
        tool = policy.tools[name]
        for rule in guards.rules if tool.active and (tool.spec.quorum > 1 or tool.spec.approvers == REQUESTER) else ():
            if rule.spec.approvers and rule.spec.quorum is None and tool.spec.quorum > 1:
                message = f"One approval then does, where {name} takes {tool.spec.quorum}. Give the rule a quorum."
                yield Problem(("rules", rule.name, "approvers"), message, warning=True)
            elif not rule.spec.approvers and (rule.spec.quorum or 1) > 1 and tool.spec.approvers == REQUESTER:
                message = f"One person confirms {name}, so this denies it. Give the rule approvers."
                yield Problem(("rules", rule.name, "quorum"), message, warning=True)
