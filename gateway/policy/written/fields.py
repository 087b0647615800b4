"""The kinds of value that a policy is written in."""

import re
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, TypeAdapter

from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.written.amounts import amount_of, format_amount
from gateway.policy.written.durations import format_duration, parse_duration


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    def is_default(self, name: str) -> bool:
        defaults = _defaults(type(self))
        return name in defaults and getattr(self, name) == defaults[name]


@cache
def _defaults(spec: type[Spec]) -> dict[str, object]:
    """A default such as `60s` is held as seconds, so pydantic does not see that it is the default."""
    return {
        name: TypeAdapter(field.rebuild_annotation()).validate_python(field.default)
        if isinstance(field.default, str)
        else field.default
        for name, field in spec.model_fields.items()
        if not field.is_required()
    }


@dataclass(frozen=True, slots=True)
class Section:
    """Marks a field of `Registry` or `Snapshot` with what its type does not say."""

    # The Django model whose rows hold its items. It has a `name`, and a column for each field of the item's spec.
    model: str
    _: KW_ONLY
    # The file writes it as a list of items that each start with `name`. Their order never matters.
    as_list: bool = False
    # Its items can hold expressions, and so can name lists.
    expressions: bool = False
    # The fields that are mappings whose order matters.
    ordered: tuple[str, ...] = ()


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {expected}")
        return text

    return AfterValidator(check)


def _sorted_set(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(items)))


def _as_source(value: object) -> object:
    """YAML reads `when: true` and `cost: 5` as a boolean and a number, which are expressions too."""
    return str(value).lower() if isinstance(value, int | float) else value


def _without_nul(text: str) -> str:
    # The text may be a secret, so it is not quoted.
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError("the text holds a NUL or a lone surrogate")
    return text


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("the duration must be longer than 0")
    return seconds


Name = Annotated[str, _matching(r"\w[\w.-]{0,63}", "a name of up to 64 letters, digits, dots, dashes or underscores")]
ToolName = Annotated[
    str, _matching(r"[A-Za-z0-9_.-]{1,128}", "a tool name of up to 128 of A-Z, a-z, 0-9, dot, dash and underscore")
]
# Capitals are refused so that no scope can pass for a forbidden one in a reader's eyes.
ScopeName = Annotated[
    str, _matching(r"[a-z0-9][a-z0-9_.:/-]{0,99}", "a scope: use lower case, as in read:notes. There are no wildcards")
]
GroupName = Annotated[str, _matching(r"[^\x00-\x1f]{1,150}", "the name of a group")]
Text = Annotated[str, AfterValidator(_without_nul)]
Identifier = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]{0,63}", "a name of letters, digits and underscores")]
Sha256 = Annotated[str, AfterValidator(str.lower), _matching(r"[0-9a-f]{64}", "a SHA-256 in hex")]
Source = Annotated[Text, Field(min_length=1, max_length=10_000), BeforeValidator(_as_source)]
Amount = Annotated[Decimal, BeforeValidator(amount_of), PlainSerializer(format_amount)]
PathText = Annotated[str, Field(max_length=255), AfterValidator(lambda text: str(ArgumentPath.parse(text)))]
Folder = Annotated[Text, Field(max_length=4096), _matching(r"(?s)(/.*)?", "an absolute path, such as /srv/project")]
Pointer = Annotated[
    Text, _matching(r"(/([^/~]|~[01])*)+", "a JSON Pointer, such as /inputSchema/properties/start_date/default")
]
Pointers = Annotated[tuple[Pointer, ...], AfterValidator(_sorted_set)]
Names = Annotated[tuple[Name, ...], AfterValidator(_sorted_set)]
ToolNames = Annotated[tuple[ToolName, ...], AfterValidator(_sorted_set)]
ToolSelectors = Annotated[
    tuple[Annotated[str, _matching(r"[A-Za-z0-9_.*?\[\]!-]{1,128}", "a tool name, or a glob such as jira_*")], ...],
    AfterValidator(_sorted_set),
]
ServerSelectors = Annotated[
    tuple[Annotated[str, _matching(r"[\w.*?\[\]!-]{1,64}", "a server's name, or a glob such as db_*")], ...],
    AfterValidator(_sorted_set),
]
GroupNames = Annotated[tuple[GroupName, ...], AfterValidator(_sorted_set)]
Scopes = Annotated[tuple[ScopeName, ...], AfterValidator(_sorted_set)]
Flag = Annotated[bool, Field(strict=True)]
Tier = Annotated[int, Field(strict=True, ge=1, le=4)]
Count = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
