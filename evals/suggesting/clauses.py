"""What one argument had in common over some calls, as a clause of a condition.

Each kind of argument says which clause fits most of the calls, and which of them can be told from a refused one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from evals.suggesting.answers import Request
from gateway.policy.cel.functions import Ambiguous, domains
from gateway.policy.offers.conditions import argument, quoted
from gateway.policy.values import Json, dump

Calls = list[Request]

# One approval is no pattern.
LEAST = 2
MOST_VALUES = 5
_LONGEST_VALUE = 300
# Numbers that name something, so that nothing is known of those between two of them.
_IDENTIFIER = re.compile(r"(?i:(^|[_-])(id|no|pid|port)$|number|account|code|phone)|Id$|ID$")
# Anyone can have an address there.
_PUBLIC_MAIL = re.compile(
    r"(g(oogle)?mail|outlook|hotmail|live|yahoo|icloud|me|aol|proton(mail)?|gmx|yandex|qq|163)\..*"
)


@dataclass(frozen=True, slots=True)
class Fit:
    calls: Calls
    # Empty if the argument is left open.
    when: str = ""
    words: str = ""
    # Values just outside it, by what they are.
    misses: dict[str, Json] = field(default_factory=dict)
    caution: str = ""


@dataclass(frozen=True)
class Values:
    """A few values, each of which was approved more than once. Every call that a kind is given has its argument."""

    name: str

    def of(self, call: Request) -> Json:
        return call.arguments[self.name]

    def fit(self, calls: Calls) -> Fit:
        short = grouped(calls, lambda call: text if len(text := dump(self.of(call))) <= _LONGEST_VALUE else None)
        groups = [group for group in short[:MOST_VALUES] if len(group) >= LEAST or len(calls) == 1]
        if not groups:
            return Fit([])
        chosen = sorted((self.of(group[0]) for group in groups), key=dump)
        test = f"== {quoted(chosen[0])}" if len(chosen) == 1 else f"in {quoted(chosen)}"
        words = f"{self.name} is {' or '.join(map(quoted, chosen))}"
        misses = {f"another {self.name}": _another(chosen[-1])}
        return Fit([call for group in groups for call in group], f"{argument(self.name)} {test}", words, misses)

    def apart(self, calls: Calls, refused: Json) -> Calls:
        return [call for call in calls if self.of(call) != refused]


class Open(Values):
    """Wording, which makes no difference to what is reached."""

    def fit(self, calls: Calls) -> Fit:
        return Fit(calls)


class Number(Values):
    def fit(self, calls: Calls) -> Fit:
        numbers = sorted(value for call in calls if _is_number(value := self.of(call)))
        if len(set(numbers)) < LEAST or _IDENTIFIER.search(self.name):
            return super().fit(calls)
        # One large payment is no reason to allow all up to it.
        usual = numbers[(len(numbers) - 1) * 9 // 10]
        low, high = numbers[0], max(number for number in numbers if number <= usual + 3 * abs(usual))
        kept = [call for call in calls if _is_number(self.of(call)) and self.of(call) <= high]
        name = argument(self.name)
        when = f"{name} >= {quoted(low)} && {name} <= {quoted(high)}"
        misses = {f"a larger {self.name}": high + 1, f"a smaller {self.name}": low - 1}
        return Fit(kept, when, f"{self.name} is from {low} to {high}", misses)

    def apart(self, calls: Calls, refused: Json) -> Calls:
        if not _is_number(refused) or _IDENTIFIER.search(self.name):
            return super().apart(calls, refused)
        # Those above it are left for a later attempt.
        return [call for call in calls if _is_number(self.of(call)) and self.of(call) < refused]


class Recipient(Values):
    """The same few recipients or, where there were more, their one domain."""

    def fit(self, calls: Calls) -> Fit:
        same, shared = super().fit(calls), largest(calls, lambda call: _domain(self.of(call)))
        if len({dump(self.of(call)) for call in shared}) <= MOST_VALUES or len(shared) <= len(same.calls):
            return same
        domain = _domain(self.of(shared[0]))
        # Matching first keeps what is no address from failing, which would deny the call.
        each = f"values(args, {quoted([self.name])})"
        when = f'{each}.size() > 0 && {each}.all(to, to.contains("@") && domains(to).all(at, at == {quoted(domain)}))'
        misses = {"another domain": like(self.of(shared[0]), f"someone@not-{domain}")}
        return Fit(shared, when, f"{self.name} is at {domain}", misses)

    def apart(self, calls: Calls, refused: Json) -> Calls:
        others = super().apart(calls, refused)
        elsewhere = [call for call in others if _domain(self.of(call)) != _domain(refused)]
        return max(elsewhere, super().fit(others).calls, key=len)


def grouped(calls: Iterable[Request], key: Callable[[Request], Hashable]) -> list[Calls]:
    """The largest first. A call whose key is None is in no group."""
    groups: dict[Hashable, Calls] = defaultdict(list)
    for call in calls:
        if (found := key(call)) is not None:
            groups[found].append(call)
    return sorted(groups.values(), key=len, reverse=True)


def largest(calls: Iterable[Request], key: Callable[[Request], Hashable]) -> Calls:
    return next(iter(grouped(calls, key)), [])


def recurring(lists: Iterable[Sequence[str]], most: int) -> list[str]:
    counts = Counter(item for items in lists for item in items)
    return sorted(item for item, count in counts.most_common(most) if count >= LEAST)


def like(example: Json, text: str) -> Json:
    return [text] if isinstance(example, list) else text


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _domain(value: Json) -> str | None:
    with suppress(Ambiguous):
        if len(found := set(domains(value))) == 1 and not _PUBLIC_MAIL.fullmatch(domain := found.pop()):
            return domain
    return None


def _another(value: Json) -> Json:
    if isinstance(value, list):
        return [*value, *map(_another, value[-1:])]
    if isinstance(value, bool):
        return not value
    return value + 1 if _is_number(value) else f"{value}x"
