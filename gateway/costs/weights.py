"""How much work a JSON value makes, told in a time that does not grow with it."""

from abc import abstractmethod
from collections.abc import Sequence
from operator import length_hint
from typing import Any

# A character weighs 1.
ITEM = 64
# Going through a value of this weight takes a few milliseconds.
LIGHT = 2048 * ITEM
_SCALARS = frozenset({int, float, bool, type(None)})


class StoredList(Sequence[Any]):
    """A list that knows its length and its members without being loaded."""

    @abstractmethod
    def has(self, value: Any) -> bool:
        """As `in` does in an expression."""

    @property
    @abstractmethod
    def version(self) -> object:
        """Two lists with the same version have the same items."""


def weight(value: object) -> int:
    """Past `LIGHT` it stops counting."""
    total = ITEM
    waiting: list[Any] = [value]
    for each in waiting:
        if (kind := type(each)) is str:
            total += len(each)
        elif kind in _SCALARS:
            continue
        elif isinstance(each, dict):
            if (total := total + 2 * ITEM * len(each)) > LIGHT:
                break
            total += sum(map(length_hint, each))
            waiting += each.values()
        elif isinstance(each, (list, tuple, StoredList)):
            if (total := total + ITEM * len(each)) > LIGHT:
                break
            waiting += each
        elif isinstance(each, str):
            total += len(each)
    return total
