"""The programs that a command starts, seen through those that only start another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.policy.languages.shell import find
from gateway.policy.languages.shell.options import Options, scan
from gateway.policy.languages.shell.reading import XARGS
from gateway.policy.languages.shell.words import Unreadable, Words

_DEEPEST = 5

WRAPPERS = {
    "sudo": Options("-EHn", values="-gu --user"),
    "doas": Options("-n", values="-u"),
    "env": Options("-i --ignore-environment", values="-u --unset"),
    "timeout": Options("--foreground --preserve-status", values="-ks --kill-after --signal"),
    "nice": Options("-0123456789", values="-n"),
    "ionice": Options(values="-cn"),
    "stdbuf": Options(values="-eio"),
    "time": Options("-pv"),
    "command": Options("-p"),
    "xargs": XARGS,
    **dict.fromkeys(("nohup", "setsid", "exec", "builtin", "busybox"), Options()),
    **dict.fromkeys(("uv run", "poetry run", "pipenv run", "pdm run", "bundle exec"), Options("-q --frozen --no-sync")),
}
PYTHON = Options("-BEIOPSbqsuv", values="-WX")


@dataclass(frozen=True, slots=True)
class Program:
    """`at` is the place of its name among the command's words."""

    at: int
    words: Words

    @property
    def name(self) -> str:
        return self.words[0].text.rpartition("/")[2]

    @property
    def family(self) -> str:
        """Its name without a version, in the lower case that some file systems accept for any."""
        return re.sub(r"(?<=[a-z])[\d.]+$", "", self.name.lower().removesuffix(".exe"))


def programs(words: Words, at: int = 0, depth: int = 0) -> Iterator[Program]:
    """The outermost comes first."""
    if depth > _DEEPEST or words[0].is_glob or "{}" in words[0].text or words[0].text in ("!", "{"):
        raise Unreadable
    program = Program(at, words)
    yield program
    for start, inner in _started_by(program):
        yield from programs(inner, at + start, depth + 1)


def _started_by(program: Program) -> Iterator[tuple[int, Words]]:
    words = program.words
    if program.family == "find":
        if any(word.stem is not None and word.stem[:1] in "-;+{" for word in words):
            raise Unreadable
        starts = [at + 1 for at, word in enumerate(words) if word.text in find.RUNNING]
        if len(starts) > _DEEPEST:
            raise Unreadable
        yield from ((start, find.executed(words[start:])) for start in starts)
    elif inner := _module(words) if program.family == "python" else _wrapped(program):
        if any(word.is_glob for word in words[: -len(inner)]):
            raise Unreadable
        yield len(words) - len(inner), inner


def _module(words: Words) -> Words:
    texts = [word.text for word in words]
    if "-m" not in texts:
        return ()
    try:
        return () if scan(words[1 : texts.index("-m")], PYTHON).operands else words[texts.index("-m") + 1 :]
    except Unreadable:
        return ()


def _wrapped(program: Program) -> Words:
    name, rest = program.family, program.words[1:]
    if rest and f"{name} {rest[0].text}" in WRAPPERS:
        name, rest = f"{name} {rest[0].text}", rest[1:]
    if name not in WRAPPERS or (name == "command" and rest and rest[0].text in ("-v", "-V")):
        return ()
    arguments = scan(rest, WRAPPERS[name], until_operand=True)
    inner = tuple(arguments.operands[name == "timeout" :])
    while name in ("env", "sudo", "time") and inner and "=" in inner[0].text:
        inner = inner[1:]
    if inner and inner[0].text.startswith("-"):
        raise Unreadable
    if name == "xargs" and inner:
        # Its input must not be able to name the program.
        starter = Program(0, inner).family in {"find", *(wrapper.split()[0] for wrapper in WRAPPERS)}
        if starter or any(mark.text in inner[0].text for mark in arguments.values("-I")):
            raise Unreadable
    return inner
