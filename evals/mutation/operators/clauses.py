"""Small changes to the text of a condition. They work on its tokens, so that a mutant reads as its author wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from gateway.policy.written.amounts import EXACT

_TOKEN = re.compile(
    r"""//[^\n]*"""
    r"""|[bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|[bB]?(?P<quote>'''|\"\"\"|'|")(?:\\.|[^\\])*?(?P=quote)"""
    r"""|\d+\.\d+(?:[eE][-+]?\d+)?|\w+|&&|\|\||[<>=!]=|\.\?|\[\?|\S""",
    re.DOTALL,
)
_NUMBER = re.compile(r"-?\s*\d+(\.\d+)?")
_MOVED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}


@dataclass(frozen=True, slots=True)
class Edit:
    id: str
    description: str
    source: str
    # Whether the condition then holds more often or less often. None if it may do either.
    widens: bool | None


@dataclass(slots=True)
class _Token:
    """An opening bracket stands for all that it encloses."""

    text: str
    start: int
    end: int
    inside: list["_Token"] = field(default_factory=list)


def edits(source: str) -> Iterator[Edit]:
    counts = {"clause": 0, "comparison": 0, "limit": 0}
    for kind, description, start, end, text, widens in _changes(source, _tokens(source), positive=True):
        counts[kind] += 1
        yield Edit(f"{kind}-{counts[kind]}", description, source[:start] + text + source[end:], widens)


def clauses(source: str) -> list[str]:
    """The parts that && and || join. What a macro or a function encloses stays whole."""

    def leaves(tokens: list[_Token]) -> Iterator[str]:
        for part in _split(tokens, "&&", "||", "?", ":"):
            if [token.text for token in part] in (["("], ["!", "("]):
                yield from leaves(part[-1].inside)
            else:
                yield _text(source, part)

    return list(leaves(_tokens(source)))


_Change = tuple[str, str, int, int, str, bool | None]


def _changes(source: str, tokens: list[_Token], *, positive: bool) -> Iterator[_Change]:
    for expression in _split(tokens, ",", "?", ":"):
        alternatives = _split(expression, "||")
        yield from _dropped(source, alternatives, widens=not positive)
        for alternative in alternatives:
            parts = _split(alternative, "&&")
            yield from _dropped(source, parts, widens=positive)
            for part in parts:
                yield from _moved(source, part, positive=positive)
                for token in part:
                    yield from _changes(source, token.inside, positive=positive != (part[0].text == "!"))


def _dropped(source: str, parts: list[list[_Token]], *, widens: bool) -> Iterator[_Change]:
    for index, part in enumerate(parts if len(parts) > 1 else ()):
        start, end = (parts[index - 1][-1].end, part[-1].end) if index else (part[0].start, parts[1][0].start)
        yield "clause", f"drops `{_text(source, part)}`", start, end, "", widens


def _moved(source: str, part: list[_Token], *, positive: bool) -> Iterator[_Change]:
    """An order is moved once to each side: by its operator one way, and by its number the other."""
    for index, token in enumerate(part):
        if token.text not in _MOVED:
            continue
        widens = None if token.text in ("==", "!=") else positive == (token.text in "<>")
        operator = (token.start, token.end, _MOVED[token.text])
        yield "comparison", _in_place(source, part, *operator), *operator, widens
        for side, up in ((part[index + 1 :], token.text in ("<=", ">")), (part[:index], token.text in (">=", "<"))):
            if widens is not None and _NUMBER.fullmatch(written := _text(source, side)):
                moved = format(next_to(Decimal("".join(written.split())), up=up), "f")
                start, end = side[0].start, side[-1].end
                yield "limit", _in_place(source, part, start, end, moved), start, end, moved, not widens


def next_to(number: Decimal, *, up: bool) -> Decimal:
    """One away in the last place that is written."""
    step = Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
    return EXACT.add(number, step if up else -step)


def _in_place(source: str, part: list[_Token], start: int, end: int, text: str) -> str:
    moved = source[part[0].start : start] + text + source[end : part[-1].end]
    return f"has `{moved}` in place of `{_text(source, part)}`"


def _tokens(source: str) -> list[_Token]:
    enclosing = [_Token("", 0, 0)]
    for found in _TOKEN.finditer(source):
        token = _Token(found[0], found.start(), found.end())
        if token.text in (")", "]", "}"):
            enclosing.pop().end = token.end
        elif not token.text.startswith("//"):
            enclosing[-1].inside.append(token)
            if token.text in ("(", "[", "[?", "{"):
                enclosing.append(token)
    return enclosing[0].inside


def _split(tokens: list[_Token], *separators: str) -> list[list[_Token]]:
    parts: list[list[_Token]] = [[]]
    for token in tokens:
        if token.text in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def _text(source: str, tokens: list[_Token]) -> str:
    return source[tokens[0].start : tokens[-1].end] if tokens else ""
