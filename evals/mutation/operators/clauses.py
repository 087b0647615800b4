"""Small changes to the clauses and comparisons of a condition."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from evals.mutation.operators.tokens import Token, split, text_of, tokens_of
from evals.results import MutantKind
from gateway.policy.written.amounts import EXACT

_NUMBER = re.compile(r"-?\s*\d+(\.\d+)?")
_MOVED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}


@dataclass(frozen=True, slots=True)
class Edit:
    id: str
    description: str
    source: str
    # Whether the condition then holds more often or less often. None if it may do either.
    widens: bool | None
    kind: MutantKind = "policy"


def edits(source: str) -> Iterator[Edit]:
    counts = {"clause": 0, "comparison": 0, "limit": 0}
    for kind, description, start, end, text, widens in _changes(source, tokens_of(source), positive=True):
        counts[kind] += 1
        yield Edit(f"{kind}-{counts[kind]}", description, source[:start] + text + source[end:], widens)


def clauses(source: str) -> list[str]:
    """The parts that && and || join. What a macro or a function encloses stays whole."""

    def leaves(tokens: list[Token]) -> Iterator[str]:
        for part in split(tokens, "&&", "||", "?", ":"):
            if [token.text for token in part] in (["("], ["!", "("]):
                yield from leaves(part[-1].inside)
            else:
                yield text_of(source, part)

    return list(leaves(tokens_of(source)))


_Change = tuple[str, str, int, int, str, bool | None]


def _changes(source: str, tokens: list[Token], *, positive: bool) -> Iterator[_Change]:
    for expression in split(tokens, ",", "?", ":"):
        alternatives = split(expression, "||")
        yield from _dropped(source, alternatives, widens=not positive)
        for alternative in alternatives:
            parts = split(alternative, "&&")
            yield from _dropped(source, parts, widens=positive)
            for part in parts:
                yield from _moved(source, part, positive=positive)
                for token in part:
                    yield from _changes(source, token.inside, positive=positive != (part[0].text == "!"))


def _dropped(source: str, parts: list[list[Token]], *, widens: bool) -> Iterator[_Change]:
    for index, part in enumerate(parts if len(parts) > 1 else ()):
        start, end = (parts[index - 1][-1].end, part[-1].end) if index else (part[0].start, parts[1][0].start)
        yield "clause", f"drops `{text_of(source, part)}`", start, end, "", widens


def _moved(source: str, part: list[Token], *, positive: bool) -> Iterator[_Change]:
    """An order is moved once to each side: by its operator one way, and by its number the other."""
    for index, token in enumerate(part):
        if token.text not in _MOVED:
            continue
        widens = None if token.text in ("==", "!=") else positive == (token.text in "<>")
        operator = (token.start, token.end, _MOVED[token.text])
        yield "comparison", _in_place(source, part, *operator), *operator, widens
        for side, up in ((part[index + 1 :], token.text in ("<=", ">")), (part[:index], token.text in (">=", "<"))):
            if widens is not None and _NUMBER.fullmatch(written := text_of(source, side)):
                moved = format(next_to(Decimal("".join(written.split())), up=up), "f")
                start, end = side[0].start, side[-1].end
                yield "limit", _in_place(source, part, start, end, moved), start, end, moved, not widens


def next_to(number: Decimal, *, up: bool) -> Decimal:
    """One away in the last place that is written."""
    step = Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
    return EXACT.add(number, step if up else -step)


def _in_place(source: str, part: list[Token], start: int, end: int, text: str) -> str:
    moved = source[part[0].start : start] + text + source[end : part[-1].end]
    return f"has `{moved}` in place of `{text_of(source, part)}`"
