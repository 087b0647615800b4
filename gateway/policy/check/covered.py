"""What the check needs to know of the tools that a guard covers. Guards that cover the same tools share it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Mode
from gateway.policy.tools import Tool

T = TypeVar("T")


class Covered(list[Tool]):
    def __init__(self, tools: Sequence[Tool] = ()) -> None:
        super().__init__(tools)
        self._found: dict[Hashable, Any] = {}

    def once(self, find: Callable[..., T], *arguments: Hashable) -> T:
        """`find(self.defined, *arguments)`, however many guards ask."""
        if (key := (find, *arguments)) not in self._found:
            self._found[key] = find(self.defined, *arguments)
        found: T = self._found[key]
        return found

    @cached_property
    def defined(self) -> list[Tool]:
        return [tool for tool in self if tool.definition]

    @cached_property
    def servers(self) -> set[str]:
        return {tool.spec.server for tool in self}

    @cached_property
    def scopes_of_writes(self) -> set[frozenset[str]]:
        """Of those that an allow rule could let run."""
        return {t.scopes for t in self if t.spec.mode is Mode.WRITE and t.spec.tier < HUMAN_IN_THE_LOOP}
