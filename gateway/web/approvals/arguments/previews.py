"""A preview as the lines of a diff."""

import json

from gateway.models import Action
from gateway.models.sealing import SealError
from gateway.runtime.sending.previews import Preview
from gateway.web.approvals.arguments.layout import MOST_LINES, Change, lay_out
from gateway.web.approvals.arguments.patches import is_patch, patch_lines
from gateway.web.approvals.arguments.readings import preview_alone
from gateway.web.approvals.diffs import Line

_PREFIXES = {"added": "+", "removed": "-", "same": "|", "heading": "|", "gap": "..."}


def preview_text(action: Action) -> list[str]:
    """For a terminal. Every line has a prefix, so that none can pass for anything else."""
    try:
        readings = preview_alone(action)
    except SealError as error:
        return [f"... {error}"]
    compared = {name: action.arguments[name] for name in (*readings.present, *readings.absent)}
    changes = [preview_change(readings.preview)] if readings.preview else lay_out(None, compared, readings).changes
    if compared and not (changes and changes[0].lines):
        return ["... No change" if changes else "... Too long to compare"]
    return [f"{_PREFIXES[kind]} {text}" for change in changes for kind, text in change.lines]


def preview_change(preview: Preview) -> Change:
    """A preview that is not set against an argument."""
    text = preview.value if isinstance(preview.value, str) else json.dumps(preview.value, ensure_ascii=False, indent=2)
    start, rest = text.split("\n", MOST_LINES)[:MOST_LINES], text.count("\n") + 1 - MOST_LINES
    if preview.error:
        lines = [Line("gap", f"The preview could not be read. {preview.error}")]
    elif is_patch(text):
        lines = patch_lines("\n".join(start))
    else:
        lines = [Line("same", line) for line in start] if text else [Line("gap", "The preview is empty.")]
    if rest > 0:
        lines.append(Line("gap", f"Lines of this preview that are not shown: {rest:,}"))
    return Change(preview.tool, lines, "a preview")
