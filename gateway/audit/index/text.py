"""An entry as a search sees it. Text is folded here, and not by the database, so that both give the same answers."""

import json
import unicodedata
from bisect import bisect
from collections import deque
from collections.abc import Iterator
from itertools import islice

from gateway.audit.chain import Entry
from gateway.audit.log import Kind
from gateway.policy.values import Json

# Of one entry's arguments.
MOST_CHARACTERS = 32_000
MOST_VALUES = 2000
# Folding makes at most this many characters of one.
_LONGEST_FOLDING = 18

# Nearly every entry has these fields, so only their values are worth finding.
_USUAL = frozenset({"kind", "agent", "person", "key", "run", "tool", "verdict", "reason", "status", "policy", "call"})
_NOT_NAMED = _USUAL | {"seq", "at", "prev", "digest"}


def actor_in(entry: Entry) -> str:
    """A user's name, wherever on the site they acted."""
    return str(entry.get("actor", "")).removeprefix("web:").removeprefix("admin:")


def vote_in(entry: Entry) -> str:
    if entry.get("kind") != Kind.VOTE:
        return ""
    return "approved" if entry.get("approve") else "rejected"


def folded(text: str) -> str:
    """One spelling for every case and Unicode form, with a single space for each run of white space."""
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", storable(text)).casefold())
    return " ".join(text.replace("\0", " ").split())


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", " ")


def entry_text(entry: Entry) -> str:
    usual = [str(value) for name, value in entry.items() if name in _USUAL]
    others = {name: value for name, value in entry.items() if name not in _NOT_NAMED}
    return _joined([*usual, *_values(others)] if others else usual)


def arguments_text(body: str) -> str:
    try:
        return _joined(list(_values(json.loads(body))))
    except (ValueError, RecursionError):
        return _joined([body])


def _values(whole: Json) -> Iterator[str]:
    """Each as `name: value`, the outermost first. A list of words reads as a command line does."""
    waiting, room = deque([("", whole)]), MOST_VALUES
    while waiting:
        name, value = waiting.popleft()
        if not isinstance(value, (dict, list)):
            yield name + _word(value)
            continue
        if isinstance(value, dict):
            members = [(f"{key}: ", member) for key, member in islice(value.items(), room)]
            waiting.extend(members)
            room -= len(members)
        else:
            items = value[:room]
            waiting.extend(("", item) for item in items if isinstance(item, (dict, list)))
            name += " ".join(_word(item) for item in items if not isinstance(item, (dict, list)))
            room -= len(items)
        if name:
            yield name


def _word(value: Json) -> str:
    return str(value) if type(value) in (str, int) else json.dumps(value)


def _joined(values: list[str]) -> str:
    """A line for each, so that no match spans two. Long ones share the room that short ones leave."""
    ordered = sorted(values, key=len)
    short = bisect(ordered, MOST_CHARACTERS // (_LONGEST_FOLDING * len(values) + 1) - 1, key=len)
    lines = list(map(folded, ordered[:short]))
    room = MOST_CHARACTERS - sum(map(len, lines)) - short
    for done, value in enumerate(ordered[short:], short):
        share = room // (len(values) - done)
        # Cut before folding, to bound the work, and after it, since folding can lengthen a text.
        ends = [value] if len(value) <= share else _ends(value, share)
        line = "\n".join(map(folded, ends))
        lines.append(line if len(line) <= share else "\n".join(_ends(line, share)))
        room -= len(lines[-1]) + 1
    return "\n".join(lines)


def _ends(text: str, room: int) -> list[str]:
    half = max(0, room - 1) // 2
    return [text[:half], text[len(text) - half :]]
