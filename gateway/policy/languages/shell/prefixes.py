"""What an allowance or a rule would have to say to cover a text."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.shell.functions import Judged, judged, shell_runs
from gateway.policy.languages.shell.known.dangers import FILE_TOOLS, SHELLS
from gateway.policy.languages.shell.known.readers import READERS
from gateway.policy.languages.shell.paths import destination, joined
from gateway.policy.languages.shell.programs import WRAPPERS, Program, programs
from gateway.policy.languages.shell.reading import reading
from gateway.policy.languages.shell.risks import git_subcommand, has_subcommands, risks
from gateway.policy.languages.shell.words import Command, Unreadable, Word

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
# Alone, each of these stands for too many things.
_TOO_WIDE = frozenset({"git", "npm", "pnpm", "yarn", "bun", "deno", "pip", "uv", "poetry", "cargo", "go", "conda"})


@dataclass(frozen=True, slots=True)
class Needs:
    prefixes: tuple[str, ...] | None
    """With these, `shell_runs` is true. Empty if the text only reads, and None if no prefix should be offered."""
    paths: tuple[str, ...] = ()
    """The absolute paths that it names."""
    folders: tuple[str, ...] = ()
    """Those of them that it goes into."""
    runs_code: bool = True
    """It may run code that the agent can edit: a script, tests, a build file or git's hooks."""


def needs(text: str, folders: Sequence[str] | None = None) -> Needs:
    try:
        commands = list(judged(text))
        others = [each.command for each in commands if not each.read]
        found = [_narrowest(command) for command in others]
        runs_code = any(_runs_code(command) for command in others)
    except Unreadable:
        return Needs(None)
    prefixes = tuple(dict.fromkeys(filter(None, found)))
    try:
        offered = all(found) and shell_runs(text, prefixes, folders)
    except Ambiguous:
        offered = False
    paths = _absolute((each, _before_wildcard(path)) for each in commands for path in each.paths)
    entered = _absolute((each, folder) for each in commands for folder in _entered(each.command))
    return Needs(prefixes if offered else None, paths, entered, runs_code)


def _narrowest(command: Command) -> str | None:
    *outer, program = programs(command.words)
    if risks(command.words) or any(each.family in ("find", "xargs") for each in outer):
        return None
    settings = [word.text for word in command.assignments]
    # A value that needs quotes may be a command, as in GIT_EDITOR='rm x'.
    if not (length := _length(program)) or shlex.join(settings) != " ".join(settings):
        return None
    return shlex.join(settings + [word.text for word in command.words[: program.at + length]])


def _length(program: Program) -> int:
    """How many of its words say what it does, or 0 if only all of them do."""
    name, texts = program.family, [word.text for word in program.words]
    if name == "git":
        at = git_subcommand(program.words)
        return 0 if at >= len(texts) else at + 1 + (texts[at : at + 2] == ["checkout", "-b"])
    if name in ("sed", "source", ".", *SHELLS):
        return 2
    if name in READERS or name in WRAPPERS or name in ("find", "echo"):
        return int(bool(reading(program.words)))
    if has_subcommands(name) and texts[1:] and _SUBCOMMAND.fullmatch(texts[1]):
        if texts[1] in ("run", "run-script") and name not in ("cargo", "go"):
            return 3 if texts[2:] and not texts[2].startswith("-") else 0
        return 2
    return 0 if name in _TOO_WIDE else 1


def _runs_code(command: Command) -> bool:
    *_, program = programs(command.words)
    return bool(command.assignments) or program.words[0].text not in FILE_TOOLS


def _entered(command: Command) -> list[str]:
    match command.words:
        case (Word("git" | "make"), Word("-C"), Word(folder), *_):
            return [folder]
    return [target] if (target := destination(command)) else []


def _before_wildcard(path: Word) -> str:
    return path.text if path.stem is None else posixpath.dirname(path.stem)


def _absolute(named: Iterable[tuple[Judged, str]]) -> tuple[str, ...]:
    paths = (posixpath.normpath(joined(place, path)) for each, path in named for place in sorted(each.places))
    return tuple(dict.fromkeys(path for path in paths if re.match("/(?!/|dev/null$)", path)))
