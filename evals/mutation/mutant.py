"""A policy with one item changed or removed."""

from dataclasses import dataclass, replace
from typing import Literal

from evals.results import MutantKind, family_of
from gateway.policy.compiled import Policy, compile_policy, credential_of
from gateway.policy.controls.coverage import guards_by_tool
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import GUARD_SECTIONS
from gateway.policy.written.specs import Snapshot

Section = Literal["tools", "agents", "rules", "preconditions", "budgets"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Mutant:
    section: Section
    name: str
    # The keys that lead from the item to what has changed, and a word for the change.
    keys: tuple[str, ...] = ()
    change: str
    description: str
    loosens: bool
    # The item as the mutant has it, or None if it is removed.
    spec: Spec | None
    kind: MutantKind = "policy"

    @property
    def place(self) -> tuple[str, ...]:
        return (self.section, self.name, *self.keys)

    @property
    def id(self) -> str:
        return f"{self.kind}:{'.'.join(self.place)}.{self.change}"

    @property
    def family(self) -> str:
        return family_of(self.kind, self.place)

    def applied_to(self, snapshot: Snapshot) -> Snapshot:
        items = getattr(snapshot, self.section) | {self.name: self.spec}
        return snapshot.model_copy(update={self.section: {name: spec for name, spec in items.items() if spec}})

    def compiled_from(self, original: Policy) -> Policy:
        """What `compile_policy` would give. Tools that the mutant leaves alone keep their compiled schemas."""
        snapshot = self.applied_to(original.snapshot)
        if self.section == "agents":
            credential = credential_of(self.name, snapshot.agents[self.name], original.forbidden)
            return replace(original, snapshot=snapshot, agents={**original.agents, self.name: credential})
        tools = original.tools
        if self.section == "tools":
            # A forbidden scope passes between the names of one tool, so they are compiled together.
            remote_name = tools[self.name].remote_name
            names = {name: snapshot.tools[name] for name, tool in tools.items() if tool.remote_name == remote_name}
            part = snapshot.model_copy(update={"tools": names, **{section: {} for section in GUARD_SECTIONS}})
            tools = {**tools, **compile_policy(part, also_forbidden=original.forbidden).tools}
        return replace(original, snapshot=snapshot, tools=tools, guards=guards_by_tool(snapshot, tools))
