"""Whether a server still offers the definition that was pinned, and where it does not."""

import re
from collections.abc import Collection
from typing import Literal

from gateway.policy.schema.definitions import HOLDS_SECRET, SCHEMA_FIELDS, definition_fault
from gateway.policy.schema.subschemas import NAMING, NESTING, pointer
from gateway.policy.values import REDACTED, Json, JsonObject, digest, dump

# What a value is to the definition. `names` maps names to schemas, and the order of `data` always counts.
Role = Literal["definition", "schema", "names", "data"]

_UNORDERED = frozenset({"enum", "required", "type", "examples", "allOf", "anyOf", "oneOf"})
_MOST_NAMED = 5
# Pairing off the members of a list by trial takes quadratic time.
_MOST_PAIRED = 16


def changed_places(pinned: JsonObject, served: JsonObject, unpinned: Collection[str] = ()) -> list[str]:
    """JSON Pointers into the pinned definition. With none, it is the same definition."""
    # The mark follows from the text, which is compared. Earlier releases pinned that text without it.
    return _Comparison({*unpinned, pointer(HOLDS_SECRET)}).of(pinned, served, "", "definition")


def may_stay(pinned: JsonObject, served: JsonObject, unpinned: Collection[str] = ()) -> bool:
    """Whether pinning again would gain nothing. Text that had a secret taken out is worth pinning afresh."""
    return pinned == served or not (REDACTED in dump(pinned) or changed_places(pinned, served, unpinned))


def about_change(pinned: JsonObject | None, served: JsonObject, unpinned: Collection[str] = ()) -> str:
    """For an admin, and never for an agent: it holds names that nobody has reviewed."""
    if fault := definition_fault(served):
        return f"It will stay withheld if you accept it: its {fault}."
    if not (places := changed_places(pinned, served, unpinned) if pinned else []):
        return ""
    named = ", ".join(dump(place[:200]) for place in places[:_MOST_NAMED])
    more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    return f"It differs at {named}{more}. If a place changes at each start, list it in the tool's `unpinned`."


class _Comparison:
    def __init__(self, unpinned: Collection[str]) -> None:
        self._unpinned = unpinned

    def of(self, old: Json, new: Json, place: str, role: Role, *, ordered: bool = True) -> list[str]:
        if place in self._unpinned:
            return []
        if isinstance(old, dict) and isinstance(new, dict):
            return [found for key in old | new for found in self._under(key, old, new, place + pointer(key), role)]
        if not (isinstance(old, list) and isinstance(new, list) and len(old) == len(new)):
            return [] if _same_value(old, new) else [place]
        if not ordered:
            return self._in_any_order(old, new, place, role)
        return [found for at, each in enumerate(old) for found in self.of(each, new[at], f"{place}/{at}", role)]

    def _under(self, key: str, old: JsonObject, new: JsonObject, place: str, role: Role) -> list[str]:
        if key not in old or key not in new:
            return [] if place in self._unpinned else [place]
        return self.of(old[key], new[key], place, _role_under(key, role), ordered=_is_ordered(key, role))

    def _in_any_order(self, old: list[Json], new: list[Json], place: str, role: Role) -> list[str]:
        spare: dict[str, list[Json]] = {}
        for member in new:
            spare.setdefault(digest(_sorted(member, role)), []).append(member)
        unmatched = []
        for at, member in enumerate(old):
            if twins := spare.get(digest(_sorted(member, role))):
                twins.pop()
            else:
                unmatched.append(at)
        if len(unmatched) > _MOST_PAIRED:
            return [place]
        left, found = [member for twins in spare.values() for member in twins], []
        for at in unmatched:
            trials = [self.of(old[at], member, f"{place}/{at}", role) for member in left]
            nearest = min(trials, key=len)
            del left[trials.index(nearest)]
            found += nearest
        return found


def _role_under(key: str, role: Role) -> Role:
    if role == "names" or (role == "definition" and key in SCHEMA_FIELDS) or (role == "schema" and key in NESTING):
        return "schema"
    return "names" if role == "schema" and (key in NAMING or key == "dependentRequired") else "data"


def _is_ordered(key: str, role: Role) -> bool:
    """A list under a name is of the names that it depends on."""
    return not (role == "names" or (role == "schema" and key in _UNORDERED))


def _sorted(value: Json, role: Role, *, ordered: bool = True) -> Json:
    if isinstance(value, dict):
        return {k: _sorted(each, _role_under(k, role), ordered=_is_ordered(k, role)) for k, each in value.items()}
    if isinstance(value, list):
        members = [_sorted(each, role) for each in value]
        return members if ordered else sorted(members, key=digest)
    return value


def _same_value(old: Json, new: Json) -> bool:
    if isinstance(old, str) and isinstance(new, str) and REDACTED in old and old != new:
        # Earlier releases also hid a password that is an ordinary word. Agents get the pinned text either way.
        pieces = old.split(REDACTED)
        words = {new[len(pieces[0]) :][:length] for length in range(1, 17)}
        return any(re.fullmatch(r"\w+", word) and word.join(pieces) == new for word in words)
    return type(old) is type(new) and old == new
