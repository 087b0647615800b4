"""Telling a program's options from its operands. An option that is not listed, in full, is not understood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from gateway.policy.languages.shell.words import Unreadable, Word, Words


@dataclass(frozen=True, slots=True)
class Options:
    """Each field is a list such as "-abc --all", in which "-abc" stands for three options."""

    flags: str = ""
    """These never take the next word. A long one may have a value after `=`."""
    attached: str = ""
    """Short options whose value, if any, is the rest of their word."""
    values: str = ""
    files: str = ""
    """Their value is a file to read."""
    leaving: str = ""
    """Flags with which it reaches what it does not name, as by following symbolic links."""
    detached: bool = False
    """A short option's value is always the next word, and the rest of its own word is more options."""


@dataclass(slots=True)
class Arguments:
    given: list[tuple[str, Word]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)
    late: list[Word] = field(default_factory=list)
    """All after the first operand. Outside GNU, those are operands whatever they look like."""
    loose: list[Word] = field(default_factory=list)
    """Globs for which a file's name could put an option."""

    @property
    def has_late_option(self) -> bool:
        return any(word.text.startswith("-") for word in self.late)

    def values(self, options: str) -> list[Word]:
        return [value for name, value in self.given if name in names(options)]


@cache
def names(listed: str) -> frozenset[str]:
    groups = ([item] if item.startswith("--") else [f"-{letter}" for letter in item[1:]] for item in listed.split())
    return frozenset(name for group in groups for name in group)


def scan(words: Words, options: Options, *, until_operand: bool = False) -> Arguments:
    found, rest = Arguments(), iter(enumerate(words))
    ended, first = False, len(words)
    for index, word in rest:
        if ended or word.text == "-" or not word.text.startswith("-"):
            found.operands.append(word)
            found.loose += [word] if word.stem == "" and not ended else []
            first = min(first, index)
            ended |= until_operand
        elif word.text == "--":
            ended = True
        elif word.stem is not None and not re.match(r"--(?:include|exclude|exclude-dir)=", word.stem):
            raise Unreadable
        else:
            for name, value in _options_in(word.text, options):
                found.given.append((name, _next_value(name, rest) if value is None else Word(value)))
    found.late = list(words[first + 1 :])
    return found


def _options_in(text: str, options: Options) -> Iterator[tuple[str, str | None]]:
    """A value of None is the next word."""
    flags, valued = names(f"{options.flags} {options.leaving}"), names(f"{options.values} {options.files}")
    if text.startswith("--"):
        name, equals, value = text.partition("=")
        if name not in flags and name not in valued:
            raise Unreadable
        yield name, value if equals or name in flags else None
        return
    for at, letter in enumerate(text[1:], 2):
        name = f"-{letter}"
        if name in valued or name in names(options.attached):
            if options.detached and text[at:]:
                raise Unreadable
            yield name, text[at:] or (None if name in valued else "")
            return
        if name not in flags:
            raise Unreadable
        yield name, ""


def _next_value(name: str, rest: Iterator[tuple[int, Word]]) -> Word:
    _, value = next(rest, (0, None))
    if value is None or value.is_glob:
        raise Unreadable
    # Were some version of the program to take no value here, this word would be an option.
    if re.match(r"-\D", value.text) and name not in ("-e", "--regexp"):
        raise Unreadable
    return value
