"""Masks patterns and known values in text, also where they are JSON-escaped or URL-encoded."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import re2
from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

MASKED = "[masked]"
# A shorter value turns up inside other words and numbers by chance.
DISTINCTIVE_LENGTH = 4
_LAYERS_OF_ESCAPES = 4
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')

Pattern = Any


def compile_pattern(source: str) -> Pattern:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        pattern = re2.compile(source, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(
            f"{source!r} is not an RE2 pattern: {reason}. RE2 has no lookaround and no backreferences."
        ) from None
    if pattern.search(""):
        raise ValueError(f"The pattern {source!r} matches empty text. Make it need at least one character.")
    return pattern


class TextMask:
    def __init__(self, patterns: Sequence[Pattern], values: Collection[str] = ()) -> None:
        self._patterns = patterns
        # The library silently drops every value from the first lone surrogate on, so that must raise here.
        "".join(values).encode()
        # One automaton, as a result can hold a hundred thousand values.
        self._values = (
            AhoCorasick(values, MatchKind.LeftmostLongest, implementation=Implementation.ContiguousNFA)
            if values
            else None
        )

    def apply(self, text: str) -> str:
        """Text is decoded only if that uncovers something to mask."""
        text = decoded = self._mask_as_written(text)
        for _ in range(_LAYERS_OF_ESCAPES):
            if decoded == (decoded := unquote(_ESCAPES.sub(_unescape, decoded))):
                break
            if (masked := self._mask_as_written(decoded)) != decoded:
                text = decoded = masked
        return text

    def _mask_as_written(self, text: str) -> str:
        pieces: list[str] = []
        done = 0
        # Everything is found before anything is replaced, so that one match cannot break up another.
        for start, end in sorted(self._spans(text)):
            if start >= done:
                pieces += (text[done:start], MASKED)
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for pattern in self._patterns:
            yield from (match.span() for match in pattern.finditer(text) if match.end() > match.start())
        for _, start, end in self._values.find_matches_as_indexes(text) if self._values else ():
            if end - start >= DISTINCTIVE_LENGTH or not (
                text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            ):
                yield start, end


def _unescape(escapes: re.Match[str]) -> str:
    text: str = json.loads(f'"{escapes[0]}"')
    return text.encode(errors="replace").decode()
