"""The tokens of a condition. A mutant is made from them, so that it reads as its author wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""//[^\n]*"""
    r"""|[bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|[bB]?(?P<quote>'''|\"\"\"|'|")(?:\\.|[^\\])*?(?P=quote)"""
    r"""|\d+\.\d+(?:[eE][-+]?\d+)?|\w+|&&|\|\||[<>=!]=|\.\?|\[\?|\S""",
    re.DOTALL,
)


@dataclass(slots=True)
class Token:
    """An opening bracket stands for all that it encloses."""

    text: str
    start: int
    end: int
    inside: list["Token"] = field(default_factory=list)


def tokens_of(source: str) -> list[Token]:
    enclosing = [Token("", 0, 0)]
    for found in _TOKEN.finditer(source):
        token = Token(found[0], found.start(), found.end())
        if token.text in (")", "]", "}"):
            enclosing.pop().end = token.end
        elif not token.text.startswith("//"):
            enclosing[-1].inside.append(token)
            if token.text in ("(", "[", "[?", "{"):
                enclosing.append(token)
    return enclosing[0].inside


def split(tokens: list[Token], *separators: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def text_of(source: str, tokens: list[Token]) -> str:
    return source[tokens[0].start : tokens[-1].end] if tokens else ""


def conjuncts(source: str) -> Iterator[str]:
    """The parts that must all hold for the whole to."""
    tokens = tokens_of(source)
    parts = split(tokens, "&&") if len(split(tokens, "||", "?")) == 1 else [tokens]
    return (text_of(source, part) for part in parts)
