"""Carrying one person's edit over to arguments that someone else has changed meanwhile."""

from typing import NamedTuple

from django.core import signing

from gateway.models import Action
from gateway.policy.values import JsonObject, digest, dump
from gateway.web.approvals.arguments.layout import Change
from gateway.web.approvals.diffs import diff


class Basis(NamedTuple):
    """What an edit's form was made from. The form brings it back, since an action keeps only its newest arguments."""

    # The action's arguments at that time, and those that the fields were filled with.
    stood: JsonObject
    shown: JsonObject

    def packed(self, action: Action) -> str:
        return signing.dumps(self, salt=f"edit {action.id}", compress=True)


def basis_in(packed: str, action: Action) -> Basis:
    try:
        return Basis(*signing.loads(packed, salt=f"edit {action.id}"))
    except signing.BadSignature:
        return Basis(action.arguments, action.arguments)


def merged(stood: JsonObject, *, mine: JsonObject, theirs: JsonObject) -> tuple[JsonObject, list[str]]:
    """Their arguments with my changes, and the names that we changed in different ways. For those, mine is taken."""
    changed = _differing(stood, mine)
    clashes = changed & _differing(stood, theirs) & _differing(mine, theirs)
    sources = {name: mine if name in changed else theirs for name in theirs | mine}
    return {name: source[name] for name, source in sources.items() if name in source}, sorted(clashes)


def changes(old: JsonObject, new: JsonObject) -> list[Change]:
    found = []
    for name in sorted(_differing(old, new)):
        if name in old and name in new:
            found.append(Change(name, diff(old[name], new[name]), "before and after"))
        elif name in new:
            found.append(Change(name, diff("", dump(new[name])), "added"))
        else:
            found.append(Change(name, diff(dump(old[name]), ""), "left out"))
    return found


def _differing(one: JsonObject, other: JsonObject) -> set[str]:
    # By digest, since Python takes 1 and True for equal.
    same = {name for name in one.keys() & other.keys() if digest(one[name]) == digest(other[name])}
    return (one.keys() | other.keys()) - same
