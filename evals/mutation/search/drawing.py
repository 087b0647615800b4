"""The search for calls on which a policy and a mutant disagree.

It varies one or two choices at a time, and goes on from each scenario that ends in a way not seen before. It is seeded
and counts decisions, not seconds, so every machine finds the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from evals.mutation.mutant import Mutant
from evals.mutation.search.choices import Choices, Key
from evals.mutation.search.dry_run import DryRun, Move, Outcome, Scenario
from evals.mutation.search.pairs import clauses_on, pairs_for, truth
from evals.mutation.search.scenarios import Picks, scenario_of
from evals.mutation.sources import clauses_of, guards_on, read_when_clauses, sources_of
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Reason
from gateway.policy.written.specs import GuardSpec

# For one mutant, shared among the pairs of an agent and a tool that it bears on.
DECISIONS = 4000
MOST_PAIRS = 12
# How much longer to look once a weak disagreement is known. The weaker it is, the longer.
_PATIENCE = 250
_DRAWS_WITH_NOTHING_NEW = 100
# A decision counts once more for so many characters of conditions with a pattern, which is compiled at each use.
_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Disagreement:
    """The two agree on every move of the scenario but its last."""

    scenario: Scenario
    outcomes: tuple[Outcome, ...]
    mutants: Outcome

    @property
    def weakness(self) -> int:
        """0 if the verdict or the approvers differ, 1 if only the reason does, and 2 if an expression failed."""
        last, other = self.outcomes[-1], self.mutants
        if Reason.EVALUATION_ERROR in (last.reason, other.reason):
            return 2
        return int((last.verdict, last.needs) == (other.verdict, other.needs))


def disagreements(
    mutant: Mutant, original: Policy, mutated: Policy, examples: Mapping[str, Sequence[Move]]
) -> Iterator[Disagreement]:
    """The most telling come first."""
    pairs, lesser = list(islice(pairs_for(mutant, original, mutated), MOST_PAIRS)), []
    for agent, tool in pairs:
        found = _Search(mutant, original, mutated, Choices(original, agent, tool, examples)).run(
            DECISIONS // len(pairs)
        )
        if found and found.weakness:
            lesser.append(found)
        elif found:
            yield found
    yield from sorted(lesser, key=lambda found: found.weakness)


class _Search:
    def __init__(self, mutant: Mutant, original: Policy, mutated: Policy, choices: Choices) -> None:
        self._original, self._mutated, self._choices = original, mutated, choices
        spec = getattr(original.snapshot, mutant.section)[mutant.name]
        self._clauses = clauses_of(spec) if isinstance(spec, GuardSpec) else clauses_on(original, choices.tool)
        if mutant.family == "read_when":
            self._clauses = read_when_clauses(spec)
        focus = [*choices.add_for(spec), *choices.add_for(mutant.spec)]
        self._start: Picks = {}
        if mutant.keys[:1] == ("labels",):
            key = choices.add_label(mutant.keys[1], mutant.name)
            self._start = {key: choices.options[key].index(mutant.name)}
        self._keys = [key for key, options in choices.options.items() if len(options) > 1]
        self._focus = [key for key in self._keys if key in focus] or self._keys
        self._endings: dict[object, Picks] = {}
        sources = (source for guard in guards_on(original, choices.tool) for source in sources_of(guard))
        self._decisions, self._cost = 0, 1 + sum(len(each) for each in sources if "matches" in each) // _CHARACTERS

    def run(self, allowance: int) -> Disagreement | None:
        """Each single choice is tried, whatever that costs."""
        best, singles = None, sum(len(self._choices.options[key]) - 1 for key in self._focus)
        for number, picks in enumerate(self._draws()):
            if (found := self._dry_run(picks)) and not found.weakness:
                return self._plainest(picks, found)
            if found and (best is None or found.weakness < best.weakness):
                best = self._plainest(picks, found)
                allowance = min(allowance, self._decisions + _PATIENCE * best.weakness**2)
            if self._decisions >= allowance and (best or number >= singles):
                break
        return best

    def _draws(self) -> Iterator[Picks]:
        options, random = self._choices.options, Random(0)
        yield self._start
        yield from ({**self._start, key: n} for key in self._focus for n in range(1, len(options[key])))
        tried: set[frozenset[tuple[Key, int]]] = set()
        stale = 0
        while self._keys and stale < _DRAWS_WITH_NOTHING_NEW:
            parents = list(self._endings.values()) or [self._start]
            picks = dict(random.choice(parents[-3:] if random.random() < 0.5 else parents))
            for _ in range(random.choice((1, 1, 2, 3))):
                key = random.choice(random.choice((self._focus, self._keys)))
                picks[key] = random.randrange(len(options[key]))
            stale += 1
            if (drawn := frozenset(pick for pick in picks.items() if pick[1])) not in tried:
                tried.add(drawn)
                stale = 0
                yield picks

    def _dry_run(self, picks: Picks) -> Disagreement | None:
        scenario = scenario_of(self._choices, picks)
        stage = scenario.agent, scenario.now, scenario.person
        original, mutated = DryRun(self._original, *stage), DryRun(self._mutated, *stage)
        outcomes = []
        for move in scenario.moves:
            self._decisions += self._cost
            bindings = original.bindings(move)
            outcomes.append(original.make(move))
            if (other := mutated.make(move)) != outcomes[-1]:
                break
        truths = tuple(truth(clause, bindings) for clause in self._clauses)
        self._endings.setdefault((frozenset(outcomes), outcomes[-1], truths), picks)
        if other == outcomes[-1]:
            return None
        return Disagreement(replace(scenario, moves=scenario.moves[: len(outcomes)]), tuple(outcomes), other)

    def _plainest(self, picks: Picks, found: Disagreement) -> Disagreement:
        """Without the choices that do not matter."""
        for key in list(picks):
            fewer = {other: number for other, number in picks.items() if other != key}
            if (plainer := self._dry_run(fewer)) and plainer.weakness <= found.weakness:
                picks, found = fewer, plainer
        return found
