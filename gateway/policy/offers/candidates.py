"""A call, and a kind of call that it may stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gateway.policy.compiled import Policy
from gateway.policy.offers.conditions import all_of, only, quoted, same
from gateway.policy.offers.roles import Role, says_delete, says_read
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject

Kind = Literal["folder", "command", "recipient", "call"]

RUNS_WHAT_IT_EDITS = "This runs code that the agent can also edit, so it can then do whatever that code can."
EDITS_WHAT_IT_RUNS = "This agent can also run code. Where that is allowed too, it can run whatever it writes here."
DELETES = "This can delete things."
REPEATS = "The agent can repeat it any number of times, whatever has changed meanwhile."


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    kind: Kind
    tools: tuple[str, ...]
    when: str
    # What follows "Let the agent". It can hold the agent's text.
    what: str
    folders: tuple[str, ...] = ()
    caution: str = ""
    recommended: bool = False


@dataclass(frozen=True, slots=True)
class Case:
    """A call, with the roles of its tool and of all that its agent can use."""

    policy: Policy
    tool: Tool
    role: Role
    arguments: JsonObject
    reached: list[Role]

    @property
    def views(self) -> bool:
        """An editor that is only asked to show a file."""
        return self.role.views or any(says_read(self.arguments.get(name)) for name in self.role.choices)

    @property
    def edits(self) -> bool:
        chosen = (self.arguments[name] in words for name, words in self.role.choices.items() if name in self.arguments)
        return self.role.edits and all(chosen) and not self.views

    @property
    def deletes(self) -> bool:
        return self.role.deletes or any(says_delete(self.arguments.get(name)) for name in self.role.choices)

    def held(self, *but: str) -> list[str]:
        return [name for name in self.arguments if name not in self.role.open and name not in but]

    def varying(self, *names: str) -> str:
        """Only these and the open arguments may differ from this call's."""
        return all_of(only([*self.arguments, *self.role.open, *names]), same(self.arguments, self.held(*names)))

    def caution(self, *, runs_code: bool) -> str:
        can_edit = any(role.edits or role.kinds.command for role in self.reached)
        return DELETES if self.deletes else RUNS_WHAT_IT_EDITS if runs_code and can_edit else ""

    def very_call(self, *, runs_code: bool) -> Candidate:
        return Candidate(
            kind="call",
            tools=(self.tool.name,),
            when=f"args == {quoted(self.arguments)}",
            what=f"repeat this very call of {self.tool.name}",
            caution=f"{REPEATS} {self.caution(runs_code=runs_code)}".strip(),
        )


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
