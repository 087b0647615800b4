"""What can be wrong with a policy, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

Place = tuple[str | int, ...]

_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Problem:
    # The keys that lead to it in a `Registry`, such as ("tools", "write_note", "scopes").
    place: Place
    message: str
    # A warning is reported, and does not stop the policy from being applied.
    warning: bool = False
    # Where it is written, if it came from a file.
    file: str = ""
    line: int | None = None
    # Whether it is about the name at the end of `place`, and not about what has that name.
    of_name: bool = False

    def __str__(self) -> str:
        source = f"{self.file}, line {self.line}" if self.file and self.line else self.file
        return ": ".join(filter(None, (source, ".".join(map(str, self.place)), self.message)))


class PolicyError(ValueError):
    """The policy was refused, and nothing has changed."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


def some_of(names: Sequence[str]) -> str:
    """For a message, however many there are."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def problems_in(error: ValidationError, under: Place = ()) -> list[Problem]:
    return [
        Problem(
            (*under, *(key for key in item["loc"] if key != "[key]")),
            item["msg"].removeprefix("Value error, "),
            of_name="[key]" in item["loc"],
        )
        for item in error.errors()
    ]
