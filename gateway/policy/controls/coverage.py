"""Which rules, preconditions and budgets cover each tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from gateway.policy.cel.expressions import ExpressionError
from gateway.policy.controls.budgets import Budget
from gateway.policy.controls.preconditions import Precondition
from gateway.policy.controls.rules import Rule
from gateway.policy.tools import Tool
from gateway.policy.written.specs import BudgetSpec, GuardSpec, PreconditionSpec, Registry, Snapshot

G = TypeVar("G")
S = TypeVar("S", bound=GuardSpec)


@dataclass(frozen=True, slots=True)
class Broken:
    """A guard that does not compile. It denies all that it covers."""

    name: str
    spec: GuardSpec


@dataclass
class Guards:
    """Each list is in order of name, so the order in which they were written never matters."""

    rules: list[Rule] = field(default_factory=list)
    preconditions: list[Precondition] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    # The preconditions that look back at calls of this tool. One that is switched off still watches, so that it
    # has missed nothing when it is switched on again.
    watchers: list[Precondition] = field(default_factory=list)

    @cached_property
    def has_allow_rule(self) -> bool:
        return any(rule.spec.then == "allow" for rule in self.rules)

    @property
    def any(self) -> bool:
        return bool(self.rules or self.preconditions or self.budgets or self.broken)

    def read_arguments(self, agent: str) -> bool:
        judges: list[Rule | Budget] = [*self.rules, *self.budgets]
        by_value = any(each.reads_arguments and each.spec.covers_agent(agent) for each in judges)
        return by_value or bool(self.preconditions or self.watchers)


def covers(guard: GuardSpec, tool: Tool) -> bool:
    return guard.covers_tool(tool.name, tool.spec.tags, tool.spec.server)


def guards_by_tool(registry: Registry, tools: Mapping[str, Tool]) -> dict[str, Guards]:
    guards = {name: Guards() for name in tools}

    def place(specs: Mapping[str, S], build: Callable[[str, S], G], among: Callable[[Guards], list[G]]) -> list[G]:
        built = []
        for name, spec in sorted(specs.items()):
            covered = [guards[tool.name] for tool in tools.values() if spec.active and covers(spec, tool)]
            try:
                built.append(guard := build(name, spec))
            except ExpressionError:
                for each in covered:
                    each.broken.append(Broken(name, spec))
            else:
                for each in covered:
                    among(each).append(guard)
        return built

    def precondition(name: str, spec: PreconditionSpec) -> Precondition:
        if spec.after not in tools:
            raise ExpressionError(f"There is no tool named {spec.after}.")
        return Precondition(name, spec, tools[spec.after])

    def budget(name: str, spec: BudgetSpec) -> Budget:
        return Budget(name, spec, registry.recounts.get(name, 0) if isinstance(registry, Snapshot) else 0)

    place(registry.rules, Rule, lambda each: each.rules)
    place(registry.budgets, budget, lambda each: each.budgets)
    for watcher in place(registry.preconditions, precondition, lambda each: each.preconditions):
        after = tools[watcher.spec.after]
        for tool in tools.values():
            if (tool.endpoint, tool.remote_name) == (after.endpoint, after.remote_name):
                guards[tool.name].watchers.append(watcher)
    return guards
