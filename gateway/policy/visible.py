"""Showing untrusted text so that what a person sees is all that is there."""

import json
import re

# What `str.isprintable` passes, though it is drawn as nothing: Unicode's default-ignorable letters and marks
# (fillers, joiners, variation selectors), and the empty Braille pattern.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def visible(text: str, *, keep: str = "") -> str:
    """Control, invisible and direction-changing characters become escapes, but for those in `keep`.

    The escapes are JSON's, so compact JSON that has been through here still parses to the same value.
    """
    if text.isprintable() and not _BLANK.search(text):
        return text
    escapes = {ord(char): _escape(char) for char in set(text).difference(keep) if _is_hidden(char)}
    return text.translate(escapes)


def _is_hidden(char: str) -> bool:
    return not char.isprintable() or _BLANK.match(char) is not None


def _escape(char: str) -> str:
    return json.dumps(char)[1:-1]
