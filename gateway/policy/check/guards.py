"""Faults in rules, preconditions and budgets, and in what a tool remembers, masks, undoes and says to people."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from gateway.policy.cel.bindings import OF_A_CALL
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression, ExpressionError
from gateway.policy.cel.literals import impossible_literals
from gateway.policy.cel.references import Steps
from gateway.policy.check.arguments import RESOURCE_ARGUMENTS, argument_problems, arguments_schema, resource_problems
from gateway.policy.check.covered import Covered
from gateway.policy.check.expressions import Vocabulary, advice
from gateway.policy.check.pitfalls import matched_as_text, passed_times
from gateway.policy.check.selectors import idleness, servers_with_resources, unknown_names
from gateway.policy.check.undo import preview_problems, undo_expressions, undo_problems
from gateway.policy.compiled import Policy
from gateway.policy.controls.coverage import Coverage
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.names import plain_recipient
from gateway.policy.masking.mask import Mask
from gateway.policy.problems import Place, Problem
from gateway.policy.schema import arguments
from gateway.policy.schema.definitions import usable_definition
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.schema.subschemas import Place as SchemaPlace
from gateway.policy.tools import Tool
from gateway.policy.written.amounts import amount_of
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import GUARD_SECTIONS
from gateway.policy.written.specs import (
    BudgetSpec,
    ContactSpec,
    GuardSpec,
    PreconditionSpec,
    RuleSpec,
    Snapshot,
    ToolSpec,
)


def guard_problems(
    policy: Policy,
    previous: Snapshot | None,
    stored: Snapshot | None = None,
    only: Collection[tuple[str, str]] | None = None,
) -> list[Problem]:
    vocabulary, problems = Vocabulary(policy.snapshot, stored), list(_alias_problems(policy))
    coverage, covered = Coverage(policy.tools), dict[Hashable, Covered]()
    for section in ("tools", *GUARD_SECTIONS):
        for name, spec in getattr(policy.snapshot, section).items():
            if only is not None and (section, name) not in only:
                continue
            untouched = previous is not None and getattr(previous, section).get(name) == spec
            was = getattr(stored, section).get(name) if stored else None
            item = _Item(policy, vocabulary, (section, name), active=spec.active, untouched=untouched, stored=was)
            if section == "tools":
                problems.extend(item.of_tool(policy.tools[name]))
                continue
            if spec.selection not in covered:
                covered[spec.selection] = Covered([tool for tool in coverage.tools_of(spec) if tool.active])
            problems.extend(item.of_guard(spec, covered[spec.selection], coverage))
    for name, server in policy.snapshot.servers.items():
        # Even if no tool takes them yet, or else a new tool could not be registered.
        item = _Item(policy, vocabulary, ("servers", name, "defaults"), active=False, untouched=False)
        problems.extend(item.of_settings(server.new_tool(name)))
    return list(dict.fromkeys(problems))


class _Item:
    def __init__(
        self,
        policy: Policy,
        vocabulary: Vocabulary,
        place: Place,
        *,
        active: bool,
        untouched: bool,
        stored: Spec | None = None,
    ) -> None:
        self._policy, self._vocabulary, self._place = policy, vocabulary, place
        self._active, self._untouched, self._stored = active, untouched, stored
        self._with_resources: Sequence[str] = ()
        self._roots: dict[Steps, Covered] = {}

    def _problem(self, field: str, message: str, *, warning: bool = False) -> Problem:
        return Problem((*self._place, field), message, warning=warning)

    def _against_schemas(self, problems: Iterable[Problem]) -> list[Problem]:
        """Schemas change under an item that nobody has touched. That is reported, and must not block the save."""
        try:
            return [replace(problem, warning=problem.warning or self._untouched) for problem in problems]
        except (TypeError, AttributeError):
            # A valid schema can hold junk under a keyword that its draft ignores.
            return [Problem(self._place, "A tool's schema is malformed, so this cannot be checked.", warning=True)]

    def _expression(
        self, field: Place, source: str, *, condition: bool = False, loosens: bool = False, extra: tuple[str, ...] = ()
    ) -> Iterator[Problem]:
        place = (*self._place, *field)
        try:
            expression = Expression(source, condition=condition, extra=extra)
        except ExpressionError as error:
            yield Problem(place, str(error))
            return
        if field == ("read_when",) and (unknown := sorted(expression.variables - OF_A_CALL)):
            yield Problem(place, f"read_when sees only args, tool and lists. To go by {unknown[0]}, add an ask rule.")
            return
        if not self._active:
            return
        yield from self._vocabulary.problems(place, expression)
        others = RESOURCE_ARGUMENTS if self._with_resources else ()
        yield from self._against_schemas(
            argument_problems(place, expression, self._roots, condition=condition, cost=field == ("cost",), but=others)
        )
        yield from resource_problems(place, expression, self._with_resources)
        yield from passed_times(place, expression, datetime.now(UTC))
        if loosens:
            yield from self._against_schemas(matched_as_text(place, expression, self._roots.get(("args",), Covered())))
        if expression.variables:
            for fault in impossible_literals(expression, self._policy.lists):
                yield Problem(place, fault.message, warning=not fault.fatal or self._in_force(field, source))
        else:
            try:
                value = (expression.holds if condition else expression.value)(Bindings())
                if field == ("cost",):
                    amount_of(value)
            except (EvaluationError, ValueError) as error:
                yield Problem(place, f"This always fails: {error}.")
                return
            if value is False and field == ("when",):
                yield Problem(place, "This is never true. To switch the rule off, write active: false.", warning=True)

    def _in_force(self, field: Place, source: str) -> bool:
        """An expression that is stored already must not block another change, such as a pause or a revocation."""
        found: object = self._stored
        for key in field:
            found = found.get(key) if isinstance(found, dict) else getattr(found, str(key), None)
        return found == source

    def of_guard(self, spec: GuardSpec, covered: Covered, coverage: Coverage) -> Iterator[Problem]:
        self._roots[("args",)] = covered
        self._with_resources = servers_with_resources(spec, self._policy.snapshot)
        if spec.active:
            unknown = list(unknown_names(self._place, spec, self._policy.snapshot, self._vocabulary, coverage))
            yield from unknown or idleness(self._place, spec, self._policy, covered, coverage)
        if isinstance(spec, RuleSpec):
            yield from self._expression(("when",), spec.when, condition=True, loosens=spec.then == "allow")
        elif isinstance(spec, BudgetSpec):
            if spec.per_expression:
                yield from self._expression(("per",), spec.per)
            yield from self._expression(("cost",), spec.cost)
            yield from self._expression(("enforce_when",), spec.enforce_when, condition=True)
        elif isinstance(spec, PreconditionSpec):
            yield from self._precondition(spec, covered)

    def _precondition(self, spec: PreconditionSpec, tools: Sequence[Tool]) -> Iterator[Problem]:
        after = self._policy.tools.get(spec.after)
        earlier = [after] if after and after.active else []
        self._roots["earlier", "args"] = Covered(earlier)
        if spec.active:
            if after is None:
                hint = advice(spec.after, self._policy.tools)
                yield self._problem("after", f"There is no tool named {spec.after}. {hint}")
            elif not after.active:
                yield self._problem("after", f"{spec.after} is switched off, so this cannot be met.", warning=True)
            yield from self._against_schemas(self._unmatched(spec.match, tools, earlier))
        for name, source in spec.require.items():
            yield from self._expression(("require", name), source, condition=True, extra=("earlier",))

    def _unmatched(self, match: Mapping[str, str], tools: Sequence[Tool], earlier: Sequence[Tool]) -> Iterator[Problem]:
        for ours, theirs in match.items():
            for tool, path in [*((tool, ours) for tool in tools), *((tool, theirs) for tool in earlier)]:
                if tool.definition and arguments.resolve(arguments_schema(tool), ArgumentPath.parse(path)) == "absent":
                    message = f"The schema of {tool.name} has no argument {path}. Check the spelling."
                    yield Problem((*self._place, "match", ours), message)

    def of_settings(self, spec: ToolSpec) -> Iterator[Problem]:
        if spec.read_when and spec.mode is Mode.WRITE:
            yield from self._expression(("read_when",), spec.read_when, condition=True, loosens=True)
        for name, source in spec.remember.items():
            yield from self._expression(("remember", name), source, extra=("result",))
        for field, source, extra in undo_expressions(spec.undo) if spec.undo else ():
            yield from self._expression(field, source, extra=extra)
        for name, source in spec.preview.args.items() if spec.preview else ():
            yield from self._expression(("preview", "args", name), source)
        if spec.mask:
            try:
                Mask(spec.mask)
            except ValueError as error:
                yield self._problem("mask", str(error))

    def of_tool(self, tool: Tool) -> Iterator[Problem]:
        self._roots[("args",)] = Covered([tool] if tool.active else [])
        yield from self.of_settings(tool.spec)
        of_defaults = "read_when" in self._policy.snapshot.defaults_of(tool.spec.server)
        if tool.spec.read_when and tool.spec.mode is not Mode.WRITE and not of_defaults:
            yield self._problem("read_when", "This counts only for a tool with mode write. Remove it.", warning=True)
        if (undo := tool.spec.undo) and tool.spec.active:
            # The tools that it names can change too, and giving one a forbidden scope must never be blocked.
            yield from self._against_schemas(undo_problems(self._policy, tool, undo))
        if (preview := tool.spec.preview) and tool.spec.active:
            yield from self._against_schemas(preview_problems(self._policy, tool, preview))
        if (contact := tool.spec.contact) and tool.spec.active:
            if tool.spec.mode is not Mode.CONTACT:
                yield self._problem("contact", "Only a tool with mode contact takes this. Set the mode, or remove it.")
            elif contact.to == contact.text:
                yield self._problem("contact", "to and text must name two different arguments.")
            elif tool.active and tool.name in self._policy.snapshot.pins:
                yield from self._against_schemas(self._contact(tool, contact))

    def _contact(self, tool: Tool, contact: ContactSpec) -> Iterator[Problem]:
        # The pin, not the compiled definition, which is empty if these very faults withhold the tool.
        schema = usable_definition(self._policy.snapshot.pins[tool.name].definition).get("inputSchema", {})
        names = SchemaPlace.top(schema).names
        for field, name in (("to", contact.to), ("text", contact.text)):
            if name not in names:
                message = f"The tool has no top-level argument {name}. {advice(name, names)}"
                yield Problem((*self._place, "contact", field), message)
        for name in sorted({"gives", "asks"}.intersection(names)):
            yield self._problem("contact", f"The tool has an argument {name} of its own. Give it mode write instead.")


def _alias_problems(policy: Policy) -> Iterator[Problem]:
    """The ceiling is shared by all contact tools, so an alias must mean one person in all of them."""
    people: dict[str, str] = {}
    for tool in policy.tools.values():
        for person, aliases in tool.spec.contact.aliases.items() if tool.spec.contact and tool.spec.active else ():
            for alias in (person, *aliases):
                other = people.setdefault(plain_recipient(alias), person)
                if plain_recipient(other) != plain_recipient(person):
                    place = ("tools", tool.name, "contact", "aliases", person)
                    yield Problem(place, f"{alias} names both {other} and {person}. Keep it for one of them.")
