"""A condition as a change to the policy, and all else that the change would let run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from evals.harness.patches import patched
from evals.suggesting.candidates import Candidate
from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Autonomy, Mode
from gateway.policy.controls.tool_list import reachable
from gateway.policy.file.export import as_yaml
from gateway.policy.values import JsonObject, digest
from gateway.policy.written.specs import Snapshot


@dataclass
class Draft:
    in_force: Policy
    candidate: Candidate

    @cached_property
    def name(self) -> str:
        """The same from one day to the next, as long as the condition is."""
        each = self.candidate
        start = f"{each.agent or 'reads'}_{each.tool}"[:56]
        return f"{start}_{digest([each.agent, each.tool, each.when])[:6]}"

    @property
    def needs_act(self) -> bool:
        return bool(agent := self.candidate.agent) and self.in_force.agents[agent].autonomy is not Autonomy.ACT

    @cached_property
    def patch(self) -> JsonObject:
        """As a case's `change` step takes it."""
        agent, tool, when = self.candidate.agent, self.candidate.tool, self.candidate.when
        if not agent:
            old = self.in_force.tools[tool].spec.read_when
            # A condition may end in a comment.
            end = "\n" if "//" in (old or "") else ""
            return {"tools": {tool: {"read_when": f"({old}{end}) || {when}" if old else when}}}
        rule = {"rules": {self.name: {"agents": [agent], "tools": [tool], "when": when, "then": "allow"}}}
        return ({"agents": {agent: {"autonomy": str(Autonomy.ACT)}}} if self.needs_act else {}) | rule

    @property
    def yaml(self) -> str:
        rules = [{"name": name, **rule} for name, rule in self.patch.get("rules", {}).items()]
        return as_yaml(self.patch | ({"rules": rules} if rules else {}))

    @cached_property
    def policy(self) -> Policy:
        return changed(self.in_force, self.patch)

    def passes_check(self) -> bool:
        try:
            problems = check(self.policy.snapshot, self.in_force.forbidden, self.in_force.snapshot)
        except ValidationError:
            # A `read_when` has grown too long.
            return False
        new = (("rules", self.name), ("tools", self.candidate.tool, "read_when"))
        return not any(problem.place[: len(place)] == place for problem in problems for place in new)

    @cached_property
    def woken(self) -> dict[str, list[str]]:
        """Each tool that `act` would let the agent use unattended, with the allow rules that have been idle so far."""
        if not self.needs_act:
            return {}
        agent, found = self.candidate.agent, {}
        before = {tool.name for tool in reachable(self.in_force, agent)}
        for tool in reachable(self.policy, agent):
            rules = [each for each in self.in_force.guards[tool.name].rules if each.spec.covers_agent(agent)]
            names = [rule.name for rule in rules if rule.spec.then == "allow" and tool.spec.mode is not Mode.READ]
            if (names and tool.spec.tier != HUMAN_IN_THE_LOOP) or tool.name not in before:
                found[tool.name] = names
        return found

    @property
    def tools(self) -> set[str]:
        """Those whose calls it can decide otherwise."""
        return {self.candidate.tool, *self.woken}

    def about_act(self) -> Iterator[str]:
        if not self.needs_act:
            return
        yield f"It needs autonomy act, which {self.candidate.agent} lacks."
        if rules := sorted({rule for names in self.woken.values() for rule in names}):
            tools = ", ".join(tool for tool, names in self.woken.items() if names)
            yield f"With act, these allow rules take effect too: {', '.join(rules)}. They cover {tools}."
        if opened := [tool for tool, names in self.woken.items() if not names]:
            yield f"With act, it can also message people with {', '.join(opened)}, which is now out of its reach."
        if not self.woken:
            yield "Nothing else would start to run unattended, but any later allow rule would apply to it too."


def changed(policy: Policy, *patches: JsonObject) -> Policy:
    document = policy.snapshot.model_dump(mode="json")
    for patch in patches:
        document = patched(document, patch)
    return compile_policy(Snapshot.model_validate(document), also_forbidden=policy.forbidden)
