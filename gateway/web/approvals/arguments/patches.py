"""A patch as the lines of a diff: a unified diff, or Codex's own format. Every line of it is kept."""

import re
from collections.abc import Iterator

from gateway.web.approvals.diffs import Line

BEGINNINGS = ("*** Begin Patch", "diff --git ", "--- ", "@@ -", "Index: ")
_START = re.compile(r"^(\*\*\* Begin Patch|diff --git |@@ -\d+(,\d+)? \+\d+(,\d+)? @@)", re.MULTILINE)


def is_patch(text: str) -> bool:
    return _START.search(text) is not None


def patch_lines(text: str) -> list[Line]:
    return list(_lines(text.removesuffix("\n").split("\n")))


def _lines(lines: list[str]) -> Iterator[Line]:
    for number, line in enumerate(lines):
        if _names_a_file(lines, number) or (number and _names_a_file(lines, number - 1)):
            yield Line("heading", line)
        elif line.startswith("+"):
            yield Line("added", line[1:])
        elif line.startswith("-"):
            yield Line("removed", line[1:])
        elif line.startswith(" ") or not line:
            yield Line("same", line[1:])
        else:
            yield Line("heading", line)


def _names_a_file(lines: list[str], number: int) -> bool:
    """A removed SQL comment begins with three hyphens too."""
    return lines[number].startswith("--- ") and [line[:3] for line in lines[number + 1 : number + 3]] == ["+++", "@@ "]
