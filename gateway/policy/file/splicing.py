"""Changing one member of a JSON text, and leaving every other byte as it is."""

import json
import re
from typing import NamedTuple

from gateway.policy.values import Json

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()
_INDENT = "  "


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def with_member(text: str, keys: tuple[str, ...], value: Json) -> str:
    """`text` is valid, and has objects along `keys`. None removes the member, and a new one goes in order of name."""
    return _spliced(text, _past_space(text, 0), keys, value, 1)


def _spliced(text: str, opening: int, keys: tuple[str, ...], value: Json, depth: int) -> str:
    members = _members(text, opening)
    # Of a repeated key, a reader takes the last.
    found = next((member for member in reversed(members) if member.key == keys[0]), None)
    if found and keys[1:]:
        return _spliced(text, found.value_start, keys[1:], value, depth + 1)
    if value is None:
        return _spliced(_without(text, opening, members, found), opening, keys, None, depth) if found else text
    for key in reversed(keys[1:]):
        value = {key: value}
    line = ("\r\n" if "\r\n" in text else "\n") + _INDENT * depth
    written = json.dumps(value, indent=len(_INDENT), ensure_ascii=False).replace("\n", line)
    if found:
        return text[: found.value_start] + written + text[found.end :]
    written = f"{json.dumps(keys[0], ensure_ascii=False)}: {written}"
    if not members:
        return text[: opening + 1] + line + written + line.removesuffix(_INDENT) + text[opening + 1 :].lstrip()
    if depth > 1 and (after := next((member for member in members if member.key > keys[0]), None)):
        return f"{text[: after.start]}{written},{line}{text[after.start :]}"
    return f"{text[: members[-1].end]},{line}{written}{text[members[-1].end :]}"


def _without(text: str, opening: int, members: list[_Member], member: _Member) -> str:
    if index := members.index(member):
        return text[: members[index - 1].end] + text[member.end :]
    if members[1:]:
        return text[: member.start] + text[members[1].start :]
    return text[: opening + 1] + text[member.end :].lstrip()


def _members(text: str, opening: int) -> list[_Member]:
    members, at = [], _past_space(text, opening + 1)
    while text[at] != "}":
        key, key_end = _DECODER.raw_decode(text, at)
        value_start = _past_space(text, _past_space(text, key_end) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        members.append(_Member(key, at, value_start, end))
        at = _past_space(text, end)
        at = _past_space(text, at + 1) if text[at] == "," else at
    return members


def _past_space(text: str, at: int) -> int:
    return found.end() if (found := _SPACE.match(text, at)) else at
