"""All that could be varied about a call of one tool and the calls before it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from evals.cases.format import START
from evals.mutation.search import samples
from evals.mutation.search.dry_run import NOBODY, Move, Person
from evals.mutation.search.hooked import PATCH, in_a_folder
from evals.mutation.sources import clauses_of, compiled, guards_on, read_when_clauses, reads
from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.references import Steps
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import is_listed
from gateway.policy.hooks.own_tools import own_tool
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import REQUESTER, BudgetSpec, GuardSpec, PreconditionSpec, RuleSpec, ToolSpec

# A kind of choice, and what it is about.
Key = tuple[Any, ...]
# The option that leaves a thing as it is, or leaves a step out.
AS_IS = ...
MOST_REPEATS = 200
_MOST_GIVERS = 3
_MOST_EXAMPLES = 4
_MOST_PEOPLE = 16
_MOST_WAYS_TO_SPEND = 8
_SOMEONE = "someone"


class Choices:
    """The first option of each choice is the plainest."""

    def __init__(self, policy: Policy, agent: str, tool: str, examples: Mapping[str, Sequence[Move]]) -> None:
        self.policy, self.agent, self.tool, self._examples = policy, agent, tool, examples
        self.options: dict[Key, list[Any]] = {}
        self._touched: list[Key] = []
        self._add_tool(tool)

    def add_for(self, spec: object) -> list[Key]:
        """The choices that bear on the tool itself or on a guard of it."""
        self._touched = []
        if isinstance(spec, GuardSpec):
            self._add_guard(self.tool, spec)
        for clause in read_when_clauses(spec):
            self._add_clause(self.tool, "", clause)
        # Many calls are slow to try, so they are made only for a mutant of what counts them.
        if isinstance(spec, BudgetSpec):
            self._add_budget(spec)
        elif isinstance(spec, ToolSpec) and spec.contact and spec.contact.limit <= MOST_REPEATS:
            self._offer(("repeat",), [AS_IS, (spec.contact.limit, (), None)])
        return list(dict.fromkeys(self._touched))

    def _offer(self, key: Key, options: Iterable[object]) -> None:
        known = self.options.setdefault(key, [])
        # By their text, since 1 and true are equal in Python.
        known[:] = {repr(option): option for option in (*known, *options)}.values()
        self._touched.append(key)

    def _add_tool(self, name: str) -> None:
        if ("like", name) in self.options:
            return
        tool = self.policy.tools[name]
        validator, top = compile_schema(tool.offered_schema), Place.top(tool.offered_schema)
        moves = [*self._examples.get(name, ()), Move(name, samples.sample_of(top) or {})]
        if tool.client:
            moves = [in_a_folder(self.policy, tool, move) for move in moves]
        valid = [move for move in moves if validator.is_valid(move.arguments)] or moves
        self._offer(("like", name), [*valid[:_MOST_EXAMPLES], valid[-1]])
        for path, _ in tool.argument_scopes:
            self._add_argument(name, path.steps, [])
        for clause in read_when_clauses(tool.spec):
            self._add_clause(name, "", clause)
        server = self.policy.snapshot.servers.get(tool.spec.server)
        if tool.spec.approvers == REQUESTER or (server and server.credentials):
            self._add_people([], [])
        for spec in guards_on(self.policy, name):
            if spec.covers_agent(self.agent):
                self._add_guard(name, spec)

    def _add_argument(self, tool: str, steps: Steps, values: Sequence[Json]) -> None:
        schema, called = self.policy.tools[tool].offered_schema, self.policy.tools[tool]
        if steps[:1] == ("paths",) and (own := own_tool(called.client, called.remote_name)) and own.names_files:
            # The gateway works these out, so it is the argument that they come from that is varied.
            steps = (own.patch or own.path or "cwd",)
            values = [PATCH.format(value) for value in values] if own.patch else values
        if called.read_when and steps == (called.kinds.command,):
            # A rule may tell a command that only reads from one that writes.
            values = [*values, *(f"ls {value}" for value in values if isinstance(value, str))]
        place, validator = samples.place_at(Place.top(schema), steps), compile_schema(schema)
        plain: JsonObject = self.options["like", tool][-1].arguments
        item = samples.sample_of(place.item())
        lists = [*([value] for value in values), *([item] * size for size in samples.sizes_in(values))]
        tried = [*values, samples.sample_of(place), *samples.given_in(place), *(lists if place.item().nodes else ())]
        self._offer(
            ("args", tool, steps), [AS_IS, *(v for v in tried if validator.is_valid(samples.put(plain, steps, v)))]
        )

    def _add_guard(self, tool: str, spec: GuardSpec) -> None:
        after = spec.after if isinstance(spec, PreconditionSpec) else ""
        if isinstance(spec, PreconditionSpec):
            self._add_tool(after)
            self._offer(("skip", after), [False, True])
            self._offer(("wait", "within"), [0, *_just_over(spec.within)])
            for own, earlier in spec.match.items():
                self._add_argument(tool, ArgumentPath.parse(own).steps, [samples.OTHER_TEXT, 2])
                self._add_argument(after, ArgumentPath.parse(earlier).steps, [samples.OTHER_TEXT, 2])
        if isinstance(spec, RuleSpec) and spec.approvers == REQUESTER:
            self._add_people([], [])
        for clause in clauses_of(spec):
            self._add_clause(tool, after, clause)

    def _add_clause(self, tool: str, after: str, clause: Expression) -> None:
        edges, paths = samples.edges_of(clause, self.policy.lists), reads(clause)
        own = [steps[1:] for steps in paths if steps[0] == "args"]
        names = list(Place.top(self.policy.tools[tool].offered_schema).names)
        if listed := samples.arguments_listed(clause):
            # It is an argument's name that counts, and not its value.
            for name in [name for name in (*names, samples.OTHER_TEXT) if name not in listed][-2:]:
                self._add_argument(tool, (name,), [samples.TEXT])
            return
        if "args" in clause.variables:
            # As in `values(args, ["to", "cc"])`.
            own += [(name,) for name in names if name in edges and (name,) not in own]
            own = own or [(name,) for name in names]
        for steps in own:
            self._add_argument(tool, steps, edges)
        for steps in paths:
            if after and steps[:2] == ("earlier", "args") and steps[2:]:
                self._add_argument(after, steps[2:], edges)
            elif after and steps[:2] == ("earlier", "result"):
                given = [samples.value_at(self.options["like", tool][0].arguments, path) for path in own]
                flags = [True] if clause.tree.kind == "select" else []
                self._offer(("result", after, steps[2:]), [*flags, *given, *edges, [], AS_IS])
            elif steps[:2] == ("run", "labels"):
                self._add_labels(edges)
            elif steps[:2] == ("run", "seen") and steps[2:]:
                self._add_seen(steps[2], own, edges)
        if "person" in clause.variables:
            texts = [each for each in edges if isinstance(each, str) and each.isprintable() and 0 < len(each) <= 150]
            read = {steps[1] for steps in paths if steps[0] == "person" and steps[1:]}
            self._add_people(texts if "name" in read else [], texts if "groups" in read else [])
        if "now" in clause.variables:
            later = [*(timedelta(hours=n) for n in range(24)), *(timedelta(days=n) for n in (*range(7), -3650, 3650))]
            self._offer(("now",), [START + each for each in later])

    def _add_people(self, names: Sequence[str], groups: Sequence[str]) -> None:
        """Each is in a group that may use the agent. Those who are known already also come with each new group."""
        ways_in = self.policy.snapshot.agents[self.agent].used_by[:_MOST_GIVERS]
        people = [Person(name, (way,)) for name in (_SOMEONE, *names) for way in ways_in]
        known = [each for each in (*people, *self.options.get(("person",), ())) if each.name][:_MOST_PEOPLE]
        people += [Person(each.name, tuple(sorted({*each.groups, group}))) for each in known for group in groups]
        self._offer(("person",), [*people, NOBODY])

    def _add_labels(self, named: Sequence[Json]) -> None:
        tools = self.policy.snapshot.tools
        labels = sorted({label for tool in tools.values() for label in tool.labels})
        for label in [label for label in labels if label in named] or labels:
            givers = self._in_reach(name for name, tool in tools.items() if label in tool.labels)
            self._offer(("label", label), [AS_IS, *givers])

    def add_label(self, label: str, giver: str) -> Key:
        self._add_tool(giver)
        self._offer(("label", label), [AS_IS, giver])
        return ("label", label)

    def _add_seen(self, name: str, own: Sequence[Steps], edges: Sequence[Json]) -> None:
        """What is remembered is the value of one of the call's own arguments, a constant, or so many of anything."""
        many = [
            [f"{samples.TEXT}-{n}" for n in range(size)] for size in samples.sizes_in(edges) if size <= MOST_REPEATS
        ]
        remembered: list[object] = [*own] or [edges[:1], *many]
        for giver in self._in_reach(each for each, tool in self.policy.tools.items() if name in tool.remember):
            self._offer(("seen", name), [AS_IS, *((giver, what) for what in remembered)])

    def _add_budget(self, spec: BudgetSpec) -> None:
        """A budget is used up by one call or by many equal ones, of a size that the rules may let through."""
        self._offer(("wait", "window"), [0, *_just_over(spec.window)])
        limit = int(spec.limit) if spec.limit == int(spec.limit) else float(spec.limit)
        paths = [steps[1:] for cost in compiled([spec.cost]) for steps in reads(cost) if steps[0] == "args"]
        repeats: list[tuple[int, Steps, Json]] = []
        for steps in paths:
            self._add_argument(self.tool, steps, [*samples.around(limit), *map(str, samples.around(limit))])
            for size in (*self.options["args", self.tool, steps], *(limit // n for n in (2, 4, 5, 10, 20, 100))):
                if type(size) in (int, float) and size > 0:
                    repeats.append((int(limit // size), steps, size))
        cost = 1.0
        with suppress(ValueError):
            cost = float(spec.cost) or 1
        repeats.append((int(limit // cost), (), None))
        fewest = sorted(
            {each for each in repeats if 0 < each[0] <= MOST_REPEATS}, key=lambda each: (each[0], repr(each))
        )
        self._offer(("repeat",), [AS_IS, *fewest[:_MOST_WAYS_TO_SPEND]])

    def _in_reach(self, names: Iterable[str]) -> list[str]:
        agent = self.policy.agents[self.agent]
        found = [name for name in names if is_listed(self.policy, agent, self.policy.tools[name])][:_MOST_GIVERS]
        for name in found:
            self._add_tool(name)
        return found


def _just_over(seconds: float | None) -> list[float]:
    return [seconds + (60 if seconds >= 300 else min(seconds / 2, 1))] if seconds else []
