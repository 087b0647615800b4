"""Which of a command's words make it dangerous."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.policy.languages.shell.known import dangers
from gateway.policy.languages.shell.known.dangers import Danger
from gateway.policy.languages.shell.known.readers import READERS
from gateway.policy.languages.shell.options import Options, scan
from gateway.policy.languages.shell.programs import PYTHON, WRAPPERS, Program, programs
from gateway.policy.languages.shell.reading import Reading, reading
from gateway.policy.languages.shell.words import Unreadable, Word, Words

_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_NO_FILE = re.compile(r"^-$|^\+|stdin$|(?:^|/)fd/\d|^/+(?:dev|proc)/")


@dataclass(frozen=True, slots=True)
class Risk:
    """`at` is the place of the word that brings it. It is past the end if what brings it is a missing word."""

    danger: Danger
    at: int
    program: Program


def risks(words: Words) -> list[Risk]:
    found = list(programs(words))
    return [
        Risk(danger, program.at + at, program)
        for program, following in zip(found, [*found[1:], None], strict=True)
        for danger, at in _dangers(program, following)
    ]


def _dangers(program: Program, following: Program | None) -> Iterator[tuple[Danger, int]]:
    name, words = program.family, program.words
    if reading((Word(program.name), *words[1:])):
        return
    if name in dangers.ALWAYS:
        yield dangers.ALWAYS[name], 0
    if following and name != "find":
        own = words[: following.at - program.at]
        yield from ((Danger.SHELL, at) for at, word in enumerate(own) if re.match(r"\w+=", word.text))
    elif name == "python" or name in dangers.INTERPRETERS:
        yield from _interpreted(words, PYTHON if name == "python" else Options(dangers.INTERPRETERS[name]))
    elif name == "git":
        yield from _git(words)
    elif name == "awk" or (name == "sed" and not in_place(words)):
        yield Danger.INLINE, len(words) - 1
    else:
        yield from _marked(words, name, 1)
        yield from _by_pattern(words, name)


def _by_pattern(words: Words, name: str) -> Iterator[tuple[Danger, int]]:
    verbs = dangers.VERBS if has_subcommands(name) else {}
    danger, pattern = dangers.PATTERNS.get(name, (None, ""))
    for at, word in enumerate(words[1:], 1):
        if word.text in verbs:
            yield verbs[word.text], at
        if danger and re.match(pattern, word.text):
            yield danger, at
    if name == "yarn" and len(words) == 1:
        yield Danger.NETWORK, 1


def has_subcommands(name: str) -> bool:
    known = (dangers.FILE_TOOLS, dangers.TEST_RUNNERS, dangers.INTERPRETERS, READERS, WRAPPERS, ("python", "find"))
    return not any(name in names for names in known)


def in_place(words: Words) -> Reading | None:
    """What a `sed -i` names, if it would only read without the -i."""
    return reading((Word("sed"), *words[2:])) if words[1:2] == (Word("-i"),) else None


def _interpreted(words: Words, options: Options) -> Iterator[tuple[Danger, int]]:
    try:
        operands = scan(words[1:], options, until_operand=True).operands
    except Unreadable:
        yield Danger.INLINE, next((at for at, word in enumerate(words) if not _is_known(word, options)), len(words))
        return
    if not operands and Word("--test") not in words:
        yield Danger.STDIN, len(words)
    elif operands and (operands[0].is_glob or _NO_FILE.search(operands[0].text)):
        yield Danger.STDIN, len(words) - len(operands)


def _is_known(word: Word, options: Options) -> bool:
    try:
        scan((word, Word("value")), options)
    except Unreadable:
        return False
    return True


def git_subcommand(words: Words) -> int:
    at = 1
    while at < len(words) and words[at].text.startswith("-"):
        at += 2 if words[at].text in _GIT_VALUED else 1
    return at


def _git(words: Words) -> Iterator[tuple[Danger, int]]:
    start = git_subcommand(words)
    for at, word in enumerate(words[:start]):
        if word.text.startswith("-") and word.text not in ("-C", "-P", "--no-pager"):
            yield Danger.INLINE, at
    subcommand = words[start].text if start < len(words) else ""
    new_branch = words[start : start + 2] == (Word("checkout"), Word("-b"))
    if subcommand in dangers.GIT and not new_branch:
        yield dangers.GIT[subcommand], start
    yield from _marked(words, f"git {subcommand}", start + 1)


def _marked(words: Words, name: str, start: int) -> Iterator[tuple[Danger, int]]:
    for danger, marks in dangers.WORDS.get(name, {}).items():
        for at, word in enumerate(words[start:], start):
            if any(_spells(word.text, mark) for mark in marks.split()):
                yield danger, at


def _spells(text: str, mark: str) -> bool:
    """A long option may be cut short, and a short one may stand in a cluster."""
    name = text.partition("=")[0]
    if mark.startswith("--") and len(name) > 2:
        return mark.startswith(name)
    if re.fullmatch(r"-\w", mark):
        return bool(re.match(rf"-\w*{mark[1]}", text))
    return name == mark
