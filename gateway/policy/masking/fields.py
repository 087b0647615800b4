"""Which keys of a result are masked fields."""

import re
from collections.abc import Iterable

import re2

from gateway.policy.masking.text import MASKED, compile_pattern
from gateway.policy.schema.paths import EACH, ArgumentPath

# The last few keys on the way to a value.
Trail = tuple[str, ...]

_SEPARATORS = re.compile(r"[\s_-]+")
_NO_VALUE = re.compile(rf"{re.escape(MASKED)}|(null|None)\b")


class MaskedFields:
    """A path counts at any depth and through lists, as servers wrap one record in several ways."""

    def __init__(self, fields: Iterable[str]) -> None:
        self._paths = {_path(field) for field in fields}
        self._lengths = {len(path) for path in self._paths}
        self._longest = max(self._lengths, default=1)
        names = "|".join("[ _-]?".join(map(re2.escape, path[-1])) for path in self._paths)
        self._label = compile_pattern(rf"""(?i)(?:^|[^\pL\pN_])(?:{names})[\\"'*]*\s*[:=][\s\\"'*]*""")

    def __bool__(self) -> bool:
        return bool(self._paths)

    def past(self, trail: Trail, key: str) -> Trail | None:
        """The trail under a key, or None if the key is a masked field."""
        for name in _folded(key).split("."):
            trail = (*trail, name)[-self._longest :]
            if any(trail[-length:] in self._paths for length in self._lengths):
                return None
        return trail

    def shown_in(self, text: str) -> bool:
        """Whether text gives a field a value, as in `Tax ID: 12`. Nothing says where such a value ends."""
        if not self or not (":" in text or "=" in text):
            return False
        return any(not _NO_VALUE.match(text, label.end()) for label in self._label.finditer(text))


def _path(field: str) -> Trail:
    try:
        return tuple(_folded(step) for step in ArgumentPath.parse(field).steps if step != EACH)
    except ValueError:
        raise ValueError(
            f"{field!r} is not a field. Give a name or a path, as in tax_id, partner.name or payees[].iban."
        ) from None


def _folded(name: str) -> str:
    return _SEPARATORS.sub("", name).lower()
