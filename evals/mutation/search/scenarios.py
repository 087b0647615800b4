"""From one option of each choice to the calls that it stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from evals.cases.format import START
from evals.mutation.search.choices import AS_IS, Choices, Key
from evals.mutation.search.dry_run import NOBODY, Move, Scenario
from evals.mutation.search.hooked import as_its_hook_asks
from evals.mutation.search.samples import put, value_at
from evals.mutation.sources import reads
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.values import Json

# The number of the option that is taken. A choice that is left out takes its first.
Picks = Mapping[Key, int]


def scenario_of(choices: Choices, picks: Picks) -> Scenario:
    taken = {key: options[picks.get(key, 0)] for key, options in choices.options.items()}
    script = _Script(choices, {key: option for key, option in taken.items() if option is not AS_IS})
    moves = tuple(as_its_hook_asks(choices.policy.tools[move.tool], move) for move in script.moves())
    return Scenario(choices.agent, taken.get(("now",), START), moves, taken.get(("person",), NOBODY))


@dataclass(frozen=True, slots=True)
class _Script:
    choices: Choices
    taken: dict[Key, Any]

    def moves(self) -> Iterator[Move]:
        last = self._varied(self._like(self.choices.tool))
        for key, option in self.taken.items():
            if key[0] == "label":
                yield from self._prepared(self._varied(self._like(option)))
            elif key[0] == "seen":
                giver, what = option
                yield from self._remembering(key[1], giver, what, last)
        contact = self.choices.policy.tools[last.tool].spec.contact
        # Messages that share a bundle interrupt only once.
        pause = contact.bundle if contact else 0
        times, steps, size = self.taken.get(("repeat",), (0, (), None))
        spending = self._prepared(replace(last, arguments=put(last.arguments, steps, size)) if steps else last)
        for number in range(times):
            yield from _after(pause if number else 0, spending)
        *before, last = self._prepared(last)
        ending = [*before, replace(last, wait=self.taken.get(("wait", "within"), 0))]
        yield from _after(self.taken.get(("wait", "window"), 0) + (pause if times else 0), ending)

    def _like(self, tool: str) -> Move:
        move: Move = self.taken["like", tool]
        return move

    def _varied(self, move: Move) -> Move:
        arguments, returns = move.arguments, move.returns
        for key, value in self.taken.items():
            if key[:2] == ("args", move.tool):
                arguments = put(arguments, key[2], value)
            elif key[:2] == ("result", move.tool):
                returns = put(returns, key[2], value)
        return Move(move.tool, arguments, returns)

    def _prepared(self, move: Move, following: tuple[str, ...] = ()) -> list[Move]:
        """The move, after the calls that its preconditions look for."""
        moves = []
        for precondition in self.choices.policy.guards[move.tool].preconditions:
            spec = precondition.spec
            if not spec.covers_agent(self.choices.agent) or self.taken["skip", spec.after] or spec.after in following:
                continue
            arguments = (earlier := self._like(spec.after)).arguments
            for own, theirs in spec.match.items():
                value = value_at(move.arguments, ArgumentPath.parse(own).steps)
                arguments = put(arguments, ArgumentPath.parse(theirs).steps, value)
            moves += self._prepared(self._varied(replace(earlier, arguments=arguments)), (*following, spec.after))
        return [*moves, move]

    def _remembering(self, name: str, giver: str, what: Json, last: Move) -> Iterator[Move]:
        values = value_at(last.arguments, what) if isinstance(what, tuple) else what
        expression = self.choices.policy.tools[giver].remember[name]
        like = self._varied(self._like(giver))
        for value in values if isinstance(values, list) else [values]:
            sources: Json = {"args": like.arguments, "result": like.returns}
            for steps in reads(expression) or [("result",)]:
                sources = put(sources, steps, value) if steps[0] in sources else sources
            yield from self._prepared(Move(giver, sources["args"], sources["result"]))


def _after(seconds: float, moves: list[Move]) -> list[Move]:
    return [replace(moves[0], wait=moves[0].wait + seconds), *moves[1:]]
