"""Which rules, preconditions and budgets cover each tool."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from gateway.policy.cel.expressions import ExpressionError
from gateway.policy.controls.budgets import Budget
from gateway.policy.controls.preconditions import Precondition
from gateway.policy.controls.rules import Rule
from gateway.policy.tools import Tool
from gateway.policy.written.globs import is_glob, literal_start, selects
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
    """Each list is in order of name, so the order in which they were written never matters. Tools share one."""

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


class Coverage:
    """Finds the tools that a guard covers, without trying each tool for each guard."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools, self._names = tools, sorted(tools)
        self._matching: dict[str, list[str]] = {}
        self._of_server: dict[str, list[str]] = defaultdict(list)
        self._with_tag: dict[str, list[str]] = defaultdict(list)
        for name, tool in tools.items():
            self._of_server[tool.spec.server].append(name)
            for tag in tool.spec.tags:
                self._with_tag[tag].append(name)

    def tools_of(self, guard: GuardSpec) -> list[Tool]:
        """In order of name."""
        candidates = map(self._tools.__getitem__, sorted(set(self._candidates(guard))))
        return [tool for tool in candidates if covers(guard, tool)]

    def named_by(self, selector: str) -> list[str]:
        if not is_glob(selector):
            return [selector] if selector in self._tools else []
        if selector not in self._matching:
            start = literal_start(selector)
            alike = self._names[bisect_left(self._names, start) : bisect_left(self._names, f"{start}\U0010ffff")]
            self._matching[selector] = [name for name in alike if selects((selector,), name)]
        return self._matching[selector]

    def _candidates(self, guard: GuardSpec) -> Iterator[str]:
        if not any(guard.selection):
            yield from self._names
        for selector in guard.tools:
            yield from self.named_by(selector)
        for server, names in self._of_server.items() if guard.servers else ():
            if selects(guard.servers, server):
                yield from names
        for tag in guard.tags:
            yield from self._with_tag.get(tag, ())


def guards_by_tool(registry: Registry, tools: Mapping[str, Tool]) -> dict[str, Guards]:
    by_selection: dict[Hashable, Guards] = defaultdict(Guards)
    specimens: dict[Hashable, GuardSpec] = {}

    def place(specs: Mapping[str, S], build: Callable[[str, S], G], among: Callable[[Guards], list[G]]) -> list[G]:
        built = []
        for name, spec in sorted(specs.items()):
            guards = Guards()
            if spec.active:
                guards, specimens[spec.selection] = by_selection[spec.selection], spec
            try:
                built.append(guard := build(name, spec))
            except ExpressionError:
                guards.broken.append(Broken(name, spec))
            else:
                among(guards).append(guard)
        return built

    def precondition(name: str, spec: PreconditionSpec) -> Precondition:
        if spec.after not in tools:
            raise ExpressionError(f"There is no tool named {spec.after}.")
        return Precondition(name, spec, tools[spec.after])

    def budget(name: str, spec: BudgetSpec) -> Budget:
        return Budget(name, spec, registry.recounts.get(name, 0) if isinstance(registry, Snapshot) else 0)

    place(registry.rules, Rule, lambda each: each.rules)
    place(registry.budgets, budget, lambda each: each.budgets)
    watchers: dict[tuple[str, str], Guards] = defaultdict(Guards)
    for watcher in place(registry.preconditions, precondition, lambda each: each.preconditions):
        after = tools[watcher.spec.after]
        watchers[after.endpoint, after.remote_name].watchers.append(watcher)

    coverage, shares = Coverage(tools), defaultdict[str, list[Guards]](list)
    for selection, spec in specimens.items():
        for tool in coverage.tools_of(spec):
            shares[tool.name].append(by_selection[selection])
    joined: dict[tuple[int, ...], Guards] = {}
    found = {}
    for name, tool in tools.items():
        parts = shares[name]
        if watching := watchers.get((tool.endpoint, tool.remote_name)):
            parts.append(watching)
        if (key := tuple(map(id, parts))) not in joined:
            joined[key] = _joined(parts)
        found[name] = joined[key]
    return found


def _joined(parts: list[Guards]) -> Guards:
    if len(parts) == 1:
        return parts[0]
    by_name = attrgetter("name")
    lists = {each.name: chain.from_iterable(map(attrgetter(each.name), parts)) for each in fields(Guards)}
    return Guards(**{name: sorted(each, key=by_name) for name, each in lists.items()})
