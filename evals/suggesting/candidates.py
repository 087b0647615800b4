"""Conditions that cover approved calls and no refused one.

The kinds of argument only guide the search. What a condition covers is settled by evaluating it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from evals.suggesting.answers import Request
from evals.suggesting.clauses import LEAST, Calls, Fit, Number, Open, Recipient, Values, grouped, largest
from evals.suggesting.places import Command, Paths, Query
from gateway.policy.cel.bindings import bindings_of_call
from gateway.policy.cel.expressions import EvaluationError, Expression, ExpressionError
from gateway.policy.compiled import Policy
from gateway.policy.offers.candidates import DELETES
from gateway.policy.offers.conditions import all_of, argument, only, quoted
from gateway.policy.offers.roles import role_of
from gateway.policy.schema.subschemas import Place
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject, dump
from gateway.setup.reads import reads_of

# For each agent and tool.
_ATTEMPTS = 12
_NARROWINGS = 30
_MOST_ARGUMENTS = 30
_LONGEST_CONDITION = 4000


@dataclass(frozen=True, kw_only=True)
class Candidate:
    # Empty for a `read_when`.
    agent: str
    tool: str
    calls: Calls
    # By the name of each argument.
    fits: dict[str, Fit]

    @cached_property
    def on_arguments(self) -> str:
        return all_of(*(fit.when for fit in self.fits.values()), only(self.fits))

    @cached_property
    def labels(self) -> list[list[str]]:
        """Each largest set that a call's run had. Two labels that were never met together stay apart."""
        sets = {call.labels for call in self.calls}
        return sorted(sorted(labels) for labels in sets if not any(labels < other for other in sets))

    @property
    def when(self) -> str:
        if not self.agent:
            return self.on_arguments
        tests = [f"run.labels.all(label, label in {quoted(each)})" for each in self.labels if each]
        on_labels = f"({' || '.join(tests)})" if len(tests) > 1 else next(iter(tests), "size(run.labels) == 0")
        return all_of(self.on_arguments, on_labels)

    @property
    def sentence(self) -> str:
        where = "; ".join(fit.words for fit in self.fits.values() if fit.words) or "it has no arguments"
        if not self.agent:
            return f"Count a call of {self.tool} as a read, for every agent and in every run, where {where}."
        labels = " or ".join(", ".join(each) for each in self.labels)
        run = f"no label beyond {labels}" if labels else "no label"
        return f"Let {self.agent} use {self.tool} unattended, in a run with {run}, where {where}."

    @property
    def cautions(self) -> list[str]:
        return list(dict.fromkeys(fit.caution for fit in self.fits.values() if fit.caution))

    def near_misses(self) -> Iterator[tuple[str, JsonObject]]:
        return ((what, {name: value}) for name, fit in self.fits.items() for what, value in fit.misses.items())

    def covers(self, policy: Policy, call: Request) -> bool:
        """By its arguments alone, whatever its run's labels."""
        if call.tool != self.tool or self.agent not in ("", call.agent):
            return False
        try:
            return call.erased or self._condition.holds(
                bindings_of_call(policy, policy.tools[self.tool], call.arguments)
            )
        except EvaluationError:
            return False

    @cached_property
    def _condition(self) -> Expression:
        return Expression(self.on_arguments, condition=True)


def candidates(policy: Policy, approved: Calls, refusals: Calls, asked: Callable[[Request], bool]) -> list[Candidate]:
    """Those that cover the most questions come first."""
    found: list[Candidate] = []
    for calls in grouped(approved, lambda call: call.tool):
        tool = policy.tools[calls[0].tool]
        # A tool has one `read_when`.
        reads = list(islice(_Search(policy, tool, "", refusals).of(calls), 1))
        read = {call for each in reads for call in each.calls}
        found += reads
        for own in grouped((call for call in calls if call not in read), lambda call: call.agent):
            found += _Search(policy, tool, own[0].agent, refusals).of(own)
    return sorted(found, key=lambda each: (-sum(map(asked, each.calls)), -len(each.calls)))


class _Search:
    """For an allow rule or, with no agent, for a `read_when`."""

    def __init__(self, policy: Policy, tool: Tool, agent: str, refusals: Sequence[Request]) -> None:
        self._policy, self._tool, self._agent, self._role = policy, tool, agent, role_of(tool)
        self._refusals = [each for each in refusals if each.tool == tool.name and agent in ("", each.agent)]

    def of(self, calls: Calls) -> Iterator[Candidate]:
        judged = self._role.kinds.command or self._role.kinds.query
        # A tool such as save_query takes SQL too, and does more than run it.
        if not (self._agent or (judged and reads_of(self._tool.usable))):
            return
        calls = [call for call in calls if not judged or judged in call.arguments]
        for _ in range(_ATTEMPTS):
            found, tried = self._narrowed(calls)
            yield from filter(None, [found])
            if not tried:
                return
            done = set(tried)
            calls = [call for call in calls if call not in done]

    def _narrowed(self, calls: Calls) -> tuple[Candidate | None, Calls]:
        """A candidate for as many of the calls as can share one, and the calls that are then done with."""
        for _ in range(_NARROWINGS if len(calls) >= LEAST else 0):
            names = sorted({name for call in calls for name in call.arguments})
            if len(names) > _MOST_ARGUMENTS:
                kept = largest(calls, lambda call: frozenset(call.arguments))
            else:
                fits = {name: self._fit(name, calls) for name in names}
                kept = min((fit.calls for fit in fits.values()), key=len, default=calls)
            if len(names) <= _MOST_ARGUMENTS and len(kept) == len(calls):
                candidate = Candidate(agent=self._agent, tool=self._tool.name, calls=calls, fits=fits)
                if (sound := self._sound_part(candidate)) is None:
                    return candidate, calls
                kept = sound
            if not LEAST <= len(kept) < len(calls):
                break
            calls = kept
        return None, calls

    def _sound_part(self, candidate: Candidate) -> Calls | None:
        """None if all of it is sound, and otherwise the calls to try next."""
        calls, held = candidate.calls, [name for name, fit in candidate.fits.items() if fit.when]
        # A switch alone does not say what is reached, so that would be "any arguments".
        anchored = any(all(type(call.arguments.get(name, False)) is not bool for call in calls) for name in held)
        if (len(held) < len(candidate.fits) and not anchored) or len(candidate.on_arguments) > _LONGEST_CONDITION:
            return []
        try:
            covered = [call for call in calls if candidate.covers(self._policy, call)]
        except ExpressionError:
            return []
        if len(covered) < len(calls):
            return covered
        if refused := next((each for each in self._refusals if candidate.covers(self._policy, each)), None):
            parts = [self._apart(name, calls, refused) for name in held if not refused.erased]
            return max((part for part in parts if len(part) < len(calls)), key=len, default=[])
        return None

    def _fit(self, name: str, calls: Calls) -> Fit:
        having, lacking = _by_presence(name, calls)
        fit = self._kind(name).fit(having)
        if self._role.deletes and fit.when:
            fit = replace(fit, caution=DELETES)
        has = f"has({argument(name)})" if argument(name).startswith("args.") else f"{quoted(name)} in args"
        given = all_of(
            "" if name in self._tool.input_schema.get("required", ()) else has,
            f"{argument(name)} != null"
            if '"null"' in dump(Place.top(self._tool.input_schema).under(name).nodes)
            else "",
        )
        if not having:
            return Fit(calls, f"!({given or has})", f"{name} is null")
        if fit.when and lacking:
            fit = replace(fit, when=f"(!({given or has}) || {fit.when})", words=f"{fit.words}, if given")
        elif fit.when:
            fit = replace(fit, when=all_of(given, fit.when))
        return replace(fit, calls=[*fit.calls, *lacking])

    def _apart(self, name: str, calls: Calls, refused: Request) -> Calls:
        having, lacking = _by_presence(name, calls)
        if refused.arguments.get(name) is None:
            return having
        return [*self._kind(name).apart(having, refused.arguments[name]), *lacking]

    def _kind(self, name: str) -> Values:
        kinds = self._role.kinds
        if name == kinds.command:
            return Command(name, self._policy, self._tool, reading=not self._agent)
        if name == kinds.query:
            return Values(name) if self._agent else Query(name, kinds.dialect)
        if name in (*kinds.paths, kinds.working_folder) and not self._role.deletes:
            return Paths(name, self._policy, self._tool)
        if name in kinds.recipients:
            return Recipient(name)
        return Open(name) if name in self._role.open else Number(name)


def _by_presence(name: str, calls: Calls) -> tuple[Calls, Calls]:
    """Those that give the argument, and those that leave it out or null."""
    having = [call for call in calls if call.arguments.get(name) is not None]
    return having, [call for call in calls if call.arguments.get(name) is None]
