"""A call's arguments, sorted into plain values, code and diffs. No argument is left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gateway.policy.languages.descriptions import Description
from gateway.policy.languages.shell import describing as shell
from gateway.policy.languages.sql import describing as sql
from gateway.policy.masking.text import MASKED
from gateway.policy.schema.kinds import Kinds
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, strings
from gateway.web.approvals.arguments.patches import BEGINNINGS, is_patch, patch_lines
from gateway.web.approvals.arguments.readings import Readings
from gateway.web.approvals.diffs import Line, diff

# Past these, a call is shown as it was sent, with no comparison.
MOST_LINES = 50_000
MOST_EDITS = 200

# Not any two names that begin so: `old_path` and `new_path` are no change of text.
_OLD_TEXT = re.compile(r"(old|Old)([_-]?(?i:str|string|text|content|code|source))")
_SQL_LEXERS = {"postgres": "postgresql", "mysql": "mysql"}
_PATCH_NAME = re.compile("patch|diff", re.IGNORECASE)
_PATCH_TOOL = re.compile(r"apply[_-]?(patch|diff)|^patch([_-]?file)?$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Code:
    name: str
    text: str
    language: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    lines: list[Line]
    caption: str = "before and after"
    # For one of a list of edits: its other keys.
    values: JsonObject = field(default_factory=dict)


@dataclass(slots=True)
class Layout:
    values: JsonObject
    code: list[Code] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    too_long: bool = False


def lay_out(tool: Tool | None, arguments: JsonObject, readings: Readings) -> Layout:
    if _count_lines([arguments, readings.present]) > MOST_LINES:
        return Layout(arguments, too_long=True)
    layout, pair = Layout({}), _pair(_without(arguments, [*readings.present, *readings.absent]))
    for name, value in (_without(arguments, pair) if pair else arguments).items():
        if changes := _against_readings(name, value, readings):
            layout.changes += changes
            # With no change, or as sorted JSON, the diff does not stand for the value.
            if not (isinstance(value, str) and changes[0].lines):
                layout.values[name] = value
        elif changes := _edits(name, value) or _patch(tool, name, value):
            layout.changes += changes
        elif tool and (code := _code(tool.kinds, name, value)):
            layout.code.append(code)
        else:
            layout.values[name] = value
    if pair:
        layout.changes.append(Change(" → ".join(pair), diff(arguments[pair[0]], arguments[pair[1]], most=None)))
    return layout


def found_in(tool: Tool | None, arguments: JsonObject) -> list[Description]:
    """What the parsers make of its command and its query."""
    if tool is None:
        return []
    kinds, found = tool.kinds, []
    command, query = arguments.get(kinds.command, ""), arguments.get(kinds.query, "")
    if _code(kinds, kinds.command, command) and not _patch(tool, kinds.command, command):
        found += shell.describe(command)
    if _code(kinds, kinds.query, query):
        found += sql.describe(query, kinds.dialect)
    return found


def _count_lines(value: Json) -> int:
    if isinstance(value, str):
        return value.count("\n")
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + _count_lines(each) for each in members)


def _against_readings(name: str, value: Json, readings: Readings) -> list[Change]:
    if name in readings.present:
        return [Change(name, _compared(readings.present[name], value))]
    if name in readings.absent and isinstance(value, str):
        return [Change(name, [Line("gap", readings.absent[name]), *diff("", value, most=None)], "a new file")]
    return []


def _compared(old: Json, new: Json) -> list[Line]:
    """An agent that read a masked file writes the marker back, which would look like no change."""
    if not all(any(MASKED in text for text in strings(each)) for each in (old, new)):
        return diff(old, new, most=None)
    old = old.replace(MASKED, f"(what {MASKED} hides)") if isinstance(old, str) else old
    return [Line("gap", f"This would write {MASKED} itself, over any value that it hides."), *diff(old, new, most=None)]


def _edits(name: str, value: Json) -> list[Change]:
    """A list in which each item has an old text and a new one."""
    if not isinstance(value, list) or len(value) > MOST_EDITS:
        return []
    changes = []
    for number, edit in enumerate(value, start=1):
        if not (isinstance(edit, dict) and (pair := _pair(edit))):
            return []
        lines = diff(edit[pair[0]], edit[pair[1]], most=None)
        changes.append(Change(name, lines, f"{number} of {len(value)}", _without(edit, pair)))
    return changes


def _patch(tool: Tool | None, name: str, value: Json) -> list[Change]:
    if not (tool and isinstance(value, str) and is_patch(value)):
        return []
    # To a shell, or as a file's content, text that looks like a patch is not one.
    meant = not _code(tool.kinds, name, value) and (_PATCH_NAME.search(name) or value.startswith(BEGINNINGS))
    return [Change(name, patch_lines(value), "a patch")] if meant or _PATCH_TOOL.search(tool.remote_name) else []


def _code(kinds: Kinds, name: str, value: Json) -> Code | None:
    lexers = {kinds.content: "", kinds.query: _SQL_LEXERS.get(kinds.dialect, "sql"), kinds.command: "bash"}
    return Code(name, value, lexers[name]) if name and name in lexers and isinstance(value, str) and value else None


def _pair(values: JsonObject) -> tuple[str, str] | None:
    for old, text in values.items():
        if match := _OLD_TEXT.fullmatch(old):
            new = ("new" if match[1] == "old" else "New") + match[2]
            if isinstance(text, str) and isinstance(values.get(new), str) and text != values[new]:
                return old, new
    return None


def _without(values: JsonObject, names: Sequence[str]) -> JsonObject:
    return {name: value for name, value in values.items() if name not in names}
