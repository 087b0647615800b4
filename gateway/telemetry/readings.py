"""A gauge's values, as they were read at one scrape."""

from collections.abc import Mapping
from typing import NamedTuple


class Reading(NamedTuple):
    name: str
    meaning: str
    labels: tuple[str, ...]
    values: Mapping[tuple[str, ...], float]


def single(name: str, meaning: str, value: float) -> Reading:
    return Reading(name, meaning, (), {(): value})


def each(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Reading:
    return Reading(name, meaning, (label,), {(key,): value for key, value in values.items()})
