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
_NO_FILE = re.compile(r"-$|(?:.*/)?(?:stdin$|fd/|dev/|proc/)")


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
        for at, word in enumerate(words[1:], 1):
            if has_subcommands(name) and word.text in dangers.VERBS:
                yield dangers.VERBS[word.text], at
            if name == "make" and re.match(r"\w+[:+?!]*=", word.text):
                yield Danger.INLINE, at
            if name == "chmod" and re.fullmatch(r"[ugoa,rwxX+=-]*s[\w,+=-]*|0*[2-7]\d{3}", word.text):
                yield from [(Danger.PRIVILEGES, at)] if re.search(r"[+=\d]", word.text) else []
        if name == "yarn" and len(words) == 1:
            yield Danger.NETWORK, 0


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
        yield Danger.INLINE, next(at for at in range(1, len(words)) if not _known(words[1 : at + 2], options, at))
        return
    if not operands and Word("--test") not in words:
        yield Danger.STDIN, len(words)
    elif operands and _NO_FILE.match(operands[0].text):
        yield Danger.STDIN, len(words) - len(operands)


def _known(words: Words, options: Options, length: int) -> bool:
    """Whether the first so many words are understood. The last of them may take the next as its value."""
    for part in (words[:length], words):
        try:
            scan(part, options)
        except Unreadable:
            continue
        return True
    return False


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
    if subcommand == "checkout" and words[start + 1 : start + 2] == (Word("-b"),):
        yield from _marked(words, "git checkout", start + 1)
    elif subcommand in dangers.GIT:
        yield dangers.GIT[subcommand], start
    else:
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
