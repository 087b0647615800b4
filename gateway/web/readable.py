"""Untrusted text and JSON values as HTML. All of a value is on the page, and whatever is folded away says so."""

import json
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from gateway.policy.values import Json, JsonObject, dump
from gateway.policy.visible import visible

FOLD_CHARACTERS = 2000
FOLD_LINES = 40
# Past these, the rest of a value is shown as JSON text, which keeps the page in proportion to the request.
MOST_ROWS = 500
MOST_DEPTH = 5
MOST_MARKS = 1000
# Ordinary writing piles no more accents on one letter. A taller pile can be drawn over the lines around it.
MOST_ACCENTS = 5

_LAYOUT = "\n\t"


def marked(text: str, keep: str = "") -> SafeString:
    """Hidden characters become escapes, set apart from text that merely looks like an escape."""
    if text.isascii() and text.isprintable():
        return escape(text)
    hidden = {char for char in set(text) if visible(char, keep=keep) != char}
    accents = {char for char in set(text) - hidden if unicodedata.category(char) in ("Mn", "Me")}
    runs = [
        f"[{re.escape(''.join(chars))}]{{{least},}}"
        for chars, least in ((hidden, 1), (accents, MOST_ACCENTS + 1))
        if chars
    ]
    if not runs:
        return escape(text)
    pattern = re.compile(f"({'|'.join(runs)})")
    *parts, rest = pattern.split(text, maxsplit=MOST_MARKS)
    pairs = zip(parts[::2], map(_escapes, parts[1::2]), strict=True)
    start = format_html_join("", '{}<mark title="Invisible characters">{}</mark>', pairs)
    return start + escape(pattern.sub(lambda run: _escapes(run[0]), rest))


def _escapes(text: str) -> str:
    return json.dumps(text)[1:-1]


def prose(text: str) -> SafeString:
    """Text that keeps its lines, folded if it is long."""
    start = "\n".join(text[:FOLD_CHARACTERS].split("\n")[:FOLD_LINES])
    shown = format_html('<span class="text">{}</span>', marked(start, _LAYOUT))
    rest = text[len(start) :]
    return shown + _folded(_counted(len(rest), "more character"), rest) if rest else shown


def readable(value: Json) -> SafeString:
    return _Tree().value(value, 0)


def glance(arguments: JsonObject, *, fields: int = 3, width: int = 60, whole: bool = True) -> str:
    """The start of some arguments, for a row in a list."""
    parts = [
        f"{_clipped(name, width)}: {_clipped(dump(value), width)}" for name, value in islice(arguments.items(), fields)
    ]
    if not whole:
        parts.append("and much more")
    elif len(arguments) > fields:
        parts.append(f"and {len(arguments) - fields:,} more")
    return ", ".join(parts)


def type_of(value: Json) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "boolean"
        case int() | float():
            return "number"
        case str():
            return "text"
        case list():
            return "list"
        case _:
            return "object"


class _Tree:
    def __init__(self) -> None:
        self._rows_left = MOST_ROWS

    def value(self, value: Json, depth: int) -> SafeString:
        if isinstance(value, str) and value:
            return prose(value)
        if not isinstance(value, str | list | dict):
            return format_html('<span class="literal">{}</span>', dump(value))
        if not value:
            return format_html('<span class="nothing">empty {}</span>', type_of(value))
        if depth >= MOST_DEPTH:
            return prose(dump(value))
        members: Iterable[tuple[str | int, Json]] = value.items() if isinstance(value, dict) else enumerate(value)
        rows = []
        for name, member in members:
            if not self._rows_left:
                break
            self._rows_left -= 1
            layout = "below" if _needs_the_width(member) else "beside"
            rows.append((layout, marked(str(name)), type_of(member), self.value(member, depth + 1)))
        row = '<div class="{}"><dt><code>{}</code> <small>{}</small></dt><dd>{}</dd></div>'
        tree = format_html('<dl class="values">{}</dl>', format_html_join("", row, rows))
        if len(rows) == len(value):
            return tree
        rest = dict(islice(value.items(), len(rows), None)) if isinstance(value, dict) else value[len(rows) :]
        return tree + _folded(_counted(len(rest), "more item"), dump(rest))


def _needs_the_width(value: Json) -> bool:
    if isinstance(value, str):
        return len(value) > 200 or "\n" in value
    return isinstance(value, list | dict) and bool(value)


def _folded(sign: str, text: str) -> SafeString:
    return format_html(
        '<details class="fold"><summary>{}</summary><span class="text">{}</span></details>', sign, marked(text, _LAYOUT)
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]}…"
