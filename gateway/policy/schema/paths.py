"""The name of an argument that needs a scope of its own, and whether a call sends it."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

from gateway.costs.ahead import grows_with
from gateway.policy.values import Json, JsonObject

# The step into every item of a list. No name can be spelt like it.
EACH = "[]"

_NAME = r"[^\s.\[\]](?:[^.\[\]\n]*[^\s.\[\]])?"
_STEP = re.compile(r"\[\]|[^.\[\]]+")
_PATH = re.compile(rf"{_NAME}(?:(?:\[\])*\.{_NAME})*")


@dataclass(frozen=True, order=True, slots=True)
class ArgumentPath:
    """Names and `EACH`, from the outside in. With no steps left, it is the argument itself."""

    steps: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (text.isprintable() and _PATH.fullmatch(text)):
            raise ValueError(
                f"{text!r} is not an argument path. Join names with dots, put [] after a list and end with a name, "
                "as in assignee, fields.status or updates[].owner."
            )
        return cls(tuple(_STEP.findall(text)))

    def __str__(self) -> str:
        return "".join(step if step == EACH else f".{step}" for step in self.steps).removeprefix(".")

    @grows_with(1)
    def sent_in(self, arguments: JsonObject) -> bool:
        """Whether any server could read these arguments as setting or clearing this one."""
        return self._reaches(arguments)

    def past_item(self) -> "ArgumentPath | None":
        """What is left of the path inside an item of a list, or None if it does not lead there."""
        return ArgumentPath(self.steps[1:]) if self.steps[:1] == (EACH,) else None

    def past_key(self, key: str) -> "ArgumentPath | None":
        """What is left of the path under a key, or None if it does not lead there.

        Keys are read as the most lenient server would: in any case, and with `a.b`, `a[b]` and `a.0.b` as nesting.
        """
        steps, key = self.steps, folded(key)
        parts = [key] if key.isidentifier() else [part.strip() for part in _STEP.findall(key)]
        for part in parts:
            if not steps:
                break
            if steps[0] == EACH and (part == EACH or part.isdigit()):
                steps = steps[1:]
                continue
            while steps[0] == EACH:
                steps = steps[1:]
            if part == folded(steps[0]):
                steps = steps[1:]
            elif steps == self.steps or not (part == EACH or part.isdigit()):
                return None
        return ArgumentPath(steps) if parts else None

    def _reaches(self, value: Json) -> bool:
        if not self.steps:
            return True
        # Any other shape on the way counts: a server may parse a string, wrap a lone item, or clear on null.
        if inside := self.past_item():
            return not isinstance(value, list) or any(inside._reaches(item) for item in value)
        if not isinstance(value, dict):
            return True
        return any((rest := self.past_key(key)) and rest._reaches(item) for key, item in value.items())


def folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    # Java takes the dotless and the dotted capital I for "i", which case folding alone does not.
    folded = unicodedata.normalize("NFKC", name).upper().casefold().replace("i\N{COMBINING DOT ABOVE}", "i")
    return unicodedata.normalize("NFKC", folded)
