"""Changes that make a condition's prefix, pattern, folder or domain take in more.

Each is the least such step, as a case that notices it notices any larger one.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath

from evals.mutation.operators.clauses import Edit
from evals.mutation.operators.tokens import Token, split, text_of, tokens_of
from evals.mutation.sources import compiled
from gateway.policy.offers.conditions import quoted
from gateway.policy.values import Json

_MOST_OF_A_LIST = 3
_LONGEST_QUOTED = 60
_CLASS = r"\\[dws]|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]"
_ATOM = re.compile(rf"(?P<set>{_CLASS})|\\.|\(\?[a-zA-Z]+\)|.", re.DOTALL)


def _folder(path: str) -> Iterator[str]:
    folder = PurePosixPath(path) if path.startswith("/") else PureWindowsPath(path)
    yield from [str(folder.parent)] if folder.parent != folder else ()


def _prefix(text: str) -> Iterator[str]:
    yield from filter(None, [text[:-1]])


def _suffix(text: str) -> Iterator[str]:
    yield from filter(None, [text[1:]])


def _command(words: str) -> Iterator[str]:
    yield from filter(None, [" ".join(words.split()[:-1])])


def _domain(name: str) -> Iterator[str]:
    yield from filter(None, [name.partition(".")[2]])


def _pattern(pattern: str) -> Iterator[str]:
    """Without each anchor, and with any character for its first set. Groups are left as they are."""
    depth, atoms = 0, []
    for atom in _ATOM.finditer(pattern):
        depth += (atom[0] == "(") - (atom[0] == ")")
        atoms += [] if depth else [atom]
    changes = [(atom, "") for atom in atoms if atom[0] in ("^", "$", r"\A", r"\z")]
    changes += [(atom, ".") for atom in atoms if atom["set"]][:1]
    yield from (pattern[: atom.start()] + text + pattern[atom.end() :] for atom, text in changes)
    if not changes and re.search(r"[\w/-]{2}$", pattern):
        yield pattern[:-1]


_Widen = Callable[[str], Iterator[str]]
# By function, and by the place of the argument between its brackets.
_WIDENED: dict[str, dict[int, _Widen]] = {
    "startsWith": {0: _prefix},
    "contains": {0: _prefix},
    "endsWith": {0: _suffix},
    "matches": {0: _pattern, 1: _pattern},
    "under": {1: _folder},
    "in_domain": {1: _domain},
    "shell_reads": {1: _folder},
    "shell_runs": {1: _command, 2: _folder},
}


@dataclass(frozen=True, slots=True)
class _Found:
    """Tokens that stand for a text or a list of them, and how to widen one."""

    tokens: list[Token]
    widen: _Widen
    positive: bool


def widenings(source: str, lists: Mapping[str, Sequence[Json]]) -> Iterator[Edit]:
    counts: Counter[str] = Counter()
    for found in _arguments(tokens_of(source), {}, positive=True):
        what = found.widen.__name__.lstrip("_")
        for tokens, old, new, text in _replacements(source, found, lists):
            counts[what] += 1
            edited = source[: tokens[0].start] + text + source[tokens[-1].end :]
            how = "has the {} `{}` in place of `{}`".format(what, *_where_they_differ(new, old))
            yield Edit(f"{what}-{counts[what]}", how, edited, found.positive, "widened")


def _where_they_differ(new: str, old: str) -> list[str]:
    if len(old) <= _LONGEST_QUOTED:
        return [new, old]
    same = next((n for n, letter in enumerate(old) if new[n : n + 1] != letter), len(old))
    start = max(same - _LONGEST_QUOTED // 3, 0)
    end = start + _LONGEST_QUOTED * 2 // 3
    return [f"{'...' * bool(start)}{text[start:end]}{'...' * bool(text[end:])}" for text in (new, old)]


def _arguments(tokens: list[Token], ranges: Mapping[str, list[Token]], *, positive: bool) -> Iterator[_Found]:
    """`ranges` has the list that each variable of an enclosing macro goes through."""
    for part in split(tokens, ",", "?", ":", "||", "&&"):
        sign = positive != (part[0].text == "!")
        for index, token in enumerate(part):
            function = part[index - 1].text if index and token.text == "(" else ""
            arguments, inner = split(token.inside, ","), ranges
            for place, argument in enumerate(arguments):
                if widen := _WIDENED.get(function, {}).get(place):
                    variable = argument[0].text if len(argument) == 1 else ""
                    yield _Found(ranges.get(variable, argument), widen, sign)
            if function in ("exists", "all") and arguments:
                inner = {**ranges, arguments[0][0].text: part[part[0].text == "!" : index - 2]}
            yield from _arguments(token.inside, inner, positive=sign)


def _replacements(
    source: str, found: _Found, lists: Mapping[str, Sequence[Json]]
) -> Iterator[tuple[list[Token], str, str, str]]:
    """What is replaced, the value before and after, and the text that takes its place."""
    match [token.text for token in found.tokens]:
        case ["lists", ".", name]:
            for old in [each for each in lists.get(name, ()) if isinstance(each, str)][:_MOST_OF_A_LIST]:
                yield from ((found.tokens, old, new, f"(lists.{name} + {quoted([new])})") for new in found.widen(old))
            return
        case ["["]:
            items = split(found.tokens[0].inside, ",")
        case _:
            items = [found.tokens]
    for item in items:
        for constant in compiled([text_of(source, item)]):
            if constant.tree.kind == "constant" and isinstance(old := constant.tree.value, str):
                yield from ((item, old, new, quoted(new)) for new in found.widen(old))
