"""Code and diffs as HTML. Colour is only added: every character is on the page, and none is folded away."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from os.path import commonprefix

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from gateway.web.readable import MOST_MARKS, marked

# A lexer can take quadratic time, so longer text stays plain.
MOST_HIGHLIGHTED = 8000
# Past these, or too many marks, the rest of a diff is one block of signed lines. That keeps the page in proportion.
MOST_ROWS = 2000
MOST_BLANKS = 50
LONGEST_WORD = 20

# A comment gets no colour. A lexer can be wrong about where one is, and what runs must never look faint.
_CLASSES = {
    Token.Keyword: "keyword",
    Token.Name.Builtin: "keyword",
    Token.Name.Variable: "sigil",
    Token.Operator: "sigil",
    Token.Punctuation: "sigil",
    Token.Literal.String: "string",
}
_ROW = '<div class="{0}"><span class="sign">{1}</span><{2} class="text">{3}</{2}></div>'
_SIGNS = {"added": "+", "removed": "\N{MINUS SIGN}", "gap": "⋯"}
_TAGS = {"added": "ins", "removed": "del"}
_BLANKS = str.maketrans(" \t", "·→")

Lines = Sequence[tuple[str, str]]


def highlighted(text: str, language: str) -> SafeString:
    """`language` is the name of one of Pygments' lexers, or empty."""
    tokens = [("", text)]
    if language and len(text) <= MOST_HIGHLIGHTED:
        # `get_tokens` would strip the text, and change its line endings.
        found = [(_class_of(kind), part) for _, kind, part in get_lexer_by_name(language).get_tokens_unprocessed(text)]
        tokens = found if "".join(part for _, part in found) == text else tokens
    runs = groupby(tokens, lambda token: token[0])
    parts = ((name, marked("".join(part for _, part in run), "\n\t")) for name, run in runs)
    return format_html_join("", '<span class="{}">{}</span>', parts)


def diff_rows(lines: Lines) -> SafeString:
    others, marks = dict(_replacements(lines[:MOST_ROWS])), 0
    rows = []
    for number, (kind, text) in enumerate(lines[:MOST_ROWS]):
        line = _line(kind, text, others.get(number))
        rows.append((kind, _SIGNS.get(kind, ""), _TAGS.get(kind, "span"), line))
        if (marks := marks + line.count("<mark")) > MOST_MARKS + number:
            break
    if rest := lines[len(rows) :]:
        block = "\n".join(f"{_SIGNS.get(kind, ' ')} {text}" for kind, text in rest)
        rows.append(("rest", "", "span", marked(block, "\n\t")))
    return format_html_join("\n", _ROW, rows)


def _class_of(kind: tuple[str, ...]) -> str:
    return next((name for parent, name in _CLASSES.items() if kind[: len(parent)] == parent), "")


def _replacements(lines: Lines) -> Iterator[tuple[int, str]]:
    """For a line that takes the place of another, or gives way to it: its number, and that other's text."""
    runs = [(kind, list(numbers)) for kind, numbers in groupby(range(len(lines)), lambda number: lines[number][0])]
    for (first, gone), (second, come) in pairwise(runs):
        if (first, second) == ("removed", "added"):
            if len(gone) == len(come):
                pairs = list(zip(gone, come, strict=True))
            else:
                by_words = {_words(lines[number][1]): number for number in gone}
                pairs = [(by_words.pop(words), new) for new in come if (words := _words(lines[new][1])) in by_words]
            for old, new in pairs:
                yield from ((old, lines[new][1]), (new, lines[old][1]))


def _line(kind: str, text: str, other: str | None) -> SafeString:
    """The part of it that differs stands out, and so does whitespace that would otherwise change unseen."""
    if kind not in _TAGS:
        return marked(text, "\t")
    if other is not None and _words(text) == _words(other):
        start, end = _differing(text, other)
        return marked(text[:start], "\t") + _with_blanks(text[start:end]) + marked(text[end:], "\t")
    if other and (indent := _indent(text)) != _indent(other):
        return _with_blanks(indent) + _line(kind, text.lstrip(" \t"), other.lstrip(" \t"))
    words = text.rstrip(" \t")
    start, end = _whole_words(words, *_differing(words, other.rstrip(" \t"))) if other else (0, 0)
    if end - start in (0, len(words)):
        return marked(words, "\t") + _with_blanks(text[len(words) :])
    parts = (marked(part, "\t") for part in (words[:start], words[start:end], words[end:]))
    return format_html("{}<b>{}</b>{}{}", *parts, _with_blanks(text[len(words) :]))


def _indent(text: str) -> str:
    return text.removesuffix(text.lstrip(" \t"))


def _words(text: str) -> str:
    return "".join(text.split())


def _differing(text: str, other: str) -> tuple[int, int]:
    start = len(commonprefix([text, other]))  # noqa: RUF071
    return start, len(text) - len(commonprefix([text[start:][::-1], other[start:][::-1]]))  # noqa: RUF071


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Wider, as far as the nearest spaces, if those are near."""
    before, after = text[max(0, start - LONGEST_WORD) : start], text[end : end + LONGEST_WORD]
    return start - len(before.rpartition(" ")[2]), end + len(after.partition(" ")[0])


def _with_blanks(text: str) -> SafeString:
    *parts, rest = re.split(r"([ \t]+)", text, maxsplit=MOST_BLANKS)
    pairs = ((marked(words), blanks.translate(_BLANKS)) for words, blanks in zip(parts[::2], parts[1::2], strict=True))
    return format_html_join("", '{}<mark title="Spaces and tabs">{}</mark>', pairs) + marked(rest, "\t")
