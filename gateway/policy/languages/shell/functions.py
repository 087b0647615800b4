"""The shell functions of expressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gateway.policy.cel.functions import Ambiguous, under
from gateway.policy.languages.shell.known.dangers import HIDE_PROGRAMS, Danger
from gateway.policy.languages.shell.known.readers import READERS
from gateway.policy.languages.shell.parsing import parse
from gateway.policy.languages.shell.paths import climbs, inside, possible_paths, with_places
from gateway.policy.languages.shell.programs import WRAPPERS, Program, programs
from gateway.policy.languages.shell.reading import Reading, reading
from gateway.policy.languages.shell.risks import in_place, risks
from gateway.policy.languages.shell.words import Command, Unreadable, Word


@dataclass(frozen=True, slots=True)
class Judged:
    """A command, the folders that it may run in, and what it names if it only reads."""

    command: Command
    places: set[str]
    read: Reading | None

    @property
    def paths(self) -> list[Word]:
        redirected = [Word(name) for name in self.command.inputs + self.command.outputs]
        if self.read is None:
            return possible_paths(self.command.words[1:]) + redirected
        return [path for path in self.read.paths + redirected if path.text != "/dev/null"]


def judged(text: str) -> Iterator[Judged]:
    before = None
    for command, places in with_places(parse(text)):
        feeder = before if command.joiner == "|" and not command.inputs else None
        yield Judged(command, places, None if command.assignments else reading(command.words, feeder))
        before = command


def shell_reads(text: str, folders: Sequence[str] | None = None) -> bool:
    """Whether every command is known to change nothing and, with `folders`, names nothing outside them."""
    return shell_runs(text, (), folders)


def shell_runs(text: str, prefixes: Sequence[str], folders: Sequence[str] | None = None) -> bool:
    """Whether every command only reads, or begins with one of these runs of words."""
    if not all(isinstance(folder, str) and under(folder, folder) for folder in folders or ()):
        raise Ambiguous("the shell functions take a list of absolute folders")
    starts = [_prefix(prefix) for prefix in prefixes]
    try:
        return all(_passes(each, starts, folders) for each in judged(text))
    except Unreadable:
        return False


def shell_commands(text: str) -> list[str]:
    """The name of each program that the text starts, in order."""
    try:
        commands = parse(text)
        started = [program for command in commands for program in programs(command.words)]
        found = {risk.danger for command in commands for risk in risks(command.words)}
    except Unreadable:
        raise Ambiguous("shell_commands() reads only plain commands, with no expansion or substitution") from None
    if found & {Danger.INLINE, Danger.STDIN} or any(program.family in HIDE_PROGRAMS for program in started):
        raise Ambiguous("shell_commands() was given a command that runs further text, which it cannot read")
    return [program.name for program in started]


def _prefix(prefix: str) -> Command:
    try:
        (command,) = parse(prefix) if isinstance(prefix, str) else ()
    except ValueError:
        raise Ambiguous("each prefix of shell_runs() must be the first words of one plain command") from None
    return command


def _passes(each: Judged, prefixes: list[Command], folders: Sequence[str] | None) -> bool:
    if not each.command.is_plain:
        return False
    if each.read:
        bounded = not each.read.unbounded
    elif spelled := _spelled(each.command, prefixes):
        bounded = _names_all(each, spelled)
    else:
        return False
    return folders is None or (bounded and inside(each.paths, each.places, folders))


def _spelled(command: Command, prefixes: list[Command]) -> int:
    """How many of its words the longest prefix spells out, or 0 if a word after those could make it another thing."""
    alike = [prefix.words for prefix in prefixes if prefix.assignments == command.assignments]
    spelled = max((len(words) for words in alike if command.words[: len(words)] == words), default=0)
    # A glob with no folder before it could expand to an option or a subcommand.
    if not spelled or any(word.stem is not None and "/" not in word.stem for word in command.words[spelled:]):
        return 0
    return spelled if all(risk.at < spelled for risk in risks(command.words)) else 0


def _names_all(each: Judged, spelled: int) -> bool:
    """Whether the paths among its words can be taken for all that it is told to touch."""
    # One path may be the folder that it works in, as with make -C, and so change where another's .. leads.
    if len(each.paths) > 1 and any(climbs(path.text) for path in each.paths):
        return False
    whole = spelled == len(each.command.words)
    return all(_is_bounded(program, whole=whole) for program in programs(each.command.words))


def _is_bounded(program: Program, *, whole: bool) -> bool:
    if program.name in ("xargs", "cd", "pushd", "popd"):
        return False
    words = (Word(program.name), *program.words[1:])
    if read := reading(words) or (program.name == "sed" and in_place(words)):
        return not read.unbounded
    # An option that a reader is not known to have may bring in any file, as --files0-from does.
    return whole or program.name in WRAPPERS or program.name not in {"find", *READERS}
