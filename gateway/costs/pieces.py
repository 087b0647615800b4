"""JSON text in pieces. An encoder keeps the GIL until it is done, so it is given only what is light."""

from collections.abc import Iterable
from json import JSONEncoder
from operator import length_hint
from typing import Any

from gateway.costs.weights import ITEM, LIGHT


def in_pieces(encoder: JSONEncoder, value: Any) -> list[str]:
    """Joined, they are `encoder.encode(value)`. The encoder must be a compact one."""
    cut = _cut(encoder, value)
    return [encoder.encode(value)] if isinstance(cut, int) else cut


def _cut(encoder: JSONEncoder, value: Any) -> int | list[str]:
    """The weight of a light value, or the pieces of a heavy one. So each part is looked at once, however deep."""
    if isinstance(value, str):
        if len(value) <= LIGHT:
            return len(value)
        return ['"', *(encoder.encode(value[at : at + LIGHT])[1:-1] for at in range(0, len(value), LIGHT)), '"']
    if isinstance(value, dict):
        return _cut_members(encoder, sorted(value.items()) if encoder.sort_keys else value.items(), dict)
    return _cut_members(encoder, value, list) if isinstance(value, (list, tuple)) else 0


def _cut_members(encoder: JSONEncoder, members: Iterable[Any], kind: type) -> int | list[str]:
    # Each member, or run of light ones, follows a comma. In the end the first comma becomes the opening bracket.
    pieces: list[str] = []
    run: list[Any] = []
    run_weight = 0
    for member in members:
        cut = _cut(encoder, member[1] if kind is dict else member)
        if isinstance(cut, int):
            cut += 2 * ITEM + length_hint(member[0]) if kind is dict else ITEM
        if run and not (isinstance(cut, int) and run_weight + cut <= LIGHT):
            pieces += ",", encoder.encode(kind(run))[1:-1]
            run, run_weight = [], 0
        if isinstance(cut, int):
            run.append(member)
            run_weight += cut
        else:
            key = encoder.encode({member[0]: 0})[1:-2] if kind is dict else ""
            pieces += ",", key, *cut
    if not pieces and run_weight <= LIGHT:
        return run_weight
    if run:
        pieces += ",", encoder.encode(kind(run))[1:-1]
    return ["{", *pieces[1:], "}"] if kind is dict else ["[", *pieces[1:], "]"]
