"""One action in a few lines, for a list of requests. It makes no query, and its work is bounded."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from gateway.models import Action
from gateway.models.sealing import SealError
from gateway.policy.compiled import Policy
from gateway.policy.languages.descriptions import Description
from gateway.policy.values import Json, dump
from gateway.web.approvals.arguments.layout import Change, Code, Layout, found_in, lay_out
from gateway.web.approvals.arguments.previews import preview_change
from gateway.web.approvals.arguments.readings import Readings, readings_of
from gateway.web.approvals.diffs import Line

# Larger arguments and readings are not laid out, or not parsed.
MOST_CHARACTERS = 100_000
MOST_PARSED = 5000
MOST_FIELDS = 8
MOST_LINES = 24
WIDTH = 400

_LIKE_JSON = re.compile(r'["\[{]|(true|false|null|-?\d[\d.eE+-]*|)$')


@dataclass(frozen=True, slots=True, kw_only=True)
class Glance:
    fields: list[Code]
    changes: list[Change]
    found: list[Description]
    # All of the arguments are in view, but for a diff's runs of unchanged lines.
    whole: bool
    # The request's page has a preview that is not all in view here.
    previewed: bool

    @property
    def alarming(self) -> bool:
        return any(each.alarming for each in self.found)


def glance_at(policy: Policy, action: Action, *, mine: bool = False) -> Glance:
    """`mine` says that the viewer is one of the action's approvers, who may see what the gateway read."""
    tool, arguments, readings = policy.tools.get(action.tool), action.outline, None
    size = MOST_CHARACTERS + 1 if action.cut_short() else len(dump(arguments))
    if mine and size + len(action.before) + len(action.preview) <= MOST_CHARACTERS:
        with suppress(SealError):
            readings = readings_of(policy, action)
    small = size <= MOST_CHARACTERS
    layout = lay_out(tool, arguments, readings or Readings()) if small else Layout(arguments)
    found = found_in(tool, arguments) if size <= MOST_PARSED else []
    room = _Room()
    named = [Code(name, _as_text(value)) for name, value in islice(layout.values.items(), MOST_FIELDS)]
    fields = [replace(each, name=room.clip(each.name), text=room.text(each.text)) for each in named + layout.code]
    changes = [room.change(each) for each in layout.changes if room.left()]
    whole = not room.cut and len(named) == len(layout.values) and (size <= MOST_PARSED or not layout.code)
    whole, room.cut = whole and not action.cut_short(), False
    if readings and readings.preview and room.left():
        changes.append(room.change(preview_change(readings.preview)))
    previewed = room.cut if readings else bool(action.preview)
    return Glance(fields=fields, changes=changes, found=found, whole=whole, previewed=previewed)


class _Room:
    """The lines that a glance has left, and whether anything did not fit."""

    def __init__(self) -> None:
        self._lines, self.cut = MOST_LINES, False

    def left(self) -> bool:
        self.cut |= self._lines <= 0
        return self._lines > 0

    def clip(self, text: str, width: int = WIDTH) -> str:
        self.cut |= len(text) > width
        return text if len(text) <= width else f"{text[:width]}…"

    def text(self, text: str) -> str:
        lines = text.split("\n", MOST_LINES)[: max(1, min(self._lines, MOST_LINES // 2))]
        self._lines -= len(lines) - 1
        return self.clip(text, min(2 * WIDTH, len("\n".join(lines))))

    def change(self, change: Change) -> Change:
        lines = [Line("heading", dump(change.values)), *change.lines] if change.values else change.lines
        shown = [Line(kind, self.clip(text)) for kind, text in lines[: self._lines]]
        self._lines -= len(shown) + 1
        self.cut |= len(shown) < len(lines)
        return Change(self.clip(change.name), shown, change.caption)


def _as_text(value: Json) -> str:
    """Text has quotes only where it could be taken for something else."""
    if isinstance(value, str) and value == value.strip() and not _LIKE_JSON.match(value):
        return value
    return dump(value)
