"""Texts that a regular expression matches. Where it has more than this understands, they are merely wrong guesses."""

import re
import string
from collections.abc import Iterator

_PIECE = re.compile(
    r"(?P<empty>\(\?[a-zA-Z-]+\)|\\[bBAz]|[$^])"
    r"|(?P<group>\((?:\?(?:P?<\w+>|[a-zA-Z-]*:))?)"
    r"|(?P<set>\[\^?\]?(?:\\.|[^\]\\])*\]|\\[dDsSwW]|\.)"
    r"|(?:(?P<optional>[*?])|\+|\{(?P<times>\d{1,3})(?:,\d*)?\})\??"
    r"|\\x\{(?P<code>[0-9a-fA-F]{1,5})\}|\\(?P<escaped>.)|(?P<plain>.)",
    re.DOTALL,
)
_USUAL = f"a1 /{string.printable}"
# With these, a `.` gives what no usual set of characters would.
_ODD = f"~{_USUAL}"
_MOST = 6


def matching(pattern: str) -> Iterator[str]:
    """One for each of its first alternatives, and then odder ones."""
    found = (text for fillers in (_USUAL, _ODD) for text in _texts(_PIECE.finditer(pattern), fillers)[:_MOST])
    return iter(dict.fromkeys(found))


def _texts(pieces: Iterator[re.Match[str]], fillers: str) -> list[str]:
    """Up to the end of the group. Within an alternative, a group gives its first text."""
    alternatives: list[list[str]] = [[]]
    for piece in pieces:
        parts = alternatives[-1]
        if piece[0] == ")":
            break
        if piece[0] == "|":
            alternatives.append([])
        elif piece["group"]:
            parts.append(_texts(pieces, fillers)[0])
        elif piece["set"]:
            parts.append(_member(piece["set"], fillers))
        elif piece["code"]:
            parts.append(chr(int(piece["code"], 16)))
        elif text := piece["escaped"] or piece["plain"]:
            parts.append(text)
        elif parts and (piece["optional"] or piece["times"]):
            parts[-1] = (parts[-1] * int(piece["times"] or 0))[:1000]
    return ["".join(parts) for parts in alternatives]


def _member(characters: str, fillers: str) -> str:
    # Python warns of these in a set, where RE2 takes them as they are.
    plain = characters[0] + re.sub(r"\\.|[\[&~|]", lambda found: found[0].rjust(2, "\\"), characters[1:])
    try:
        return next(filter(re.compile(plain.replace("--", r"-\-")).fullmatch, fillers), characters[1:2])
    except re.error:
        return fillers[0]
