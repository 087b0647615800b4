"""What a shell text does, in a few phrases for whoever must judge it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from gateway.policy.languages.descriptions import Description
from gateway.policy.languages.shell.functions import shell_reads
from gateway.policy.languages.shell.known.dangers import INTERPRETERS, SHELLS, Danger
from gateway.policy.languages.shell.parsing import MOST_COMMANDS, nodes, parse
from gateway.policy.languages.shell.programs import Program, programs
from gateway.policy.languages.shell.reading import reading
from gateway.policy.languages.shell.risks import Risk, git_subcommand, in_place, risks
from gateway.policy.languages.shell.words import Command, Unreadable, Word, split

if TYPE_CHECKING:
    from tree_sitter import Node

UNREAD = Description("could not be fully read", alarming=True)
_MOST_PHRASES = 8
_LONGEST_NAMES = 100
# The grammar can take quadratic time to recover from errors.
_LONGEST_GLIMPSE = 3000
_CHANGES = {"mkdir": "creates", "touch": "touches", "tee": "writes to", "mv": "moves", "cp": "copies"}


def describe(text: str) -> list[Description]:
    """What is alarming comes first."""
    if shell_reads(text):
        return [Description("only reads")]
    try:
        commands, found = list(parse(text)), []
    except Unreadable:
        commands, found = _glimpsed(text), [UNREAD]
    downloading = False
    for command in commands:
        downloading &= command.joiner == "|"
        try:
            dangers = risks(command.words) if command.words else []
            distinct = {(risk.danger, risk.program.at): risk for risk in dangers}
            found += [_danger(risk, downloading) for risk in distinct.values()]
            found += _effects(command, described=bool(dangers))
        except Unreadable:
            found.insert(0, UNREAD)
        else:
            downloading |= any(risk.danger is Danger.NETWORK for risk in dangers)
    found = sorted(dict.fromkeys(found), key=lambda description: not description.alarming)
    if rest := found[_MOST_PHRASES:]:
        found[_MOST_PHRASES:] = [Description(f"and {len(rest)} more", rest[0].alarming)]
    return found or [UNREAD]


def _danger(risk: Risk, downloading: bool) -> Description:
    name, operands = risk.program.family, _operands(risk.program)
    if risk.danger is Danger.STDIN and downloading:
        return Description(f"pipes a download into {'a shell' if name in SHELLS else name}", alarming=True)
    if name in ("rm", "rmdir", "unlink", "shred") and operands and "{}" not in operands:
        options = [word.text for word in risk.program.words if word.text.startswith("-")]
        below = any(option.startswith("--r") or (option[1:2] != "-" and "r" in option.lower()) for option in options)
        tail = f" and all below {'it' if len(operands) == 1 else 'them'}" if below else ""
        return Description(f"deletes {_listed(operands)}{tail}", alarming=True)
    return Description(risk.danger.value, alarming=risk.danger is not Danger.SHELL)


def _effects(command: Command, *, described: bool) -> Iterator[Description]:
    if command.words and not described and not reading(command.words):
        *_, program = programs(command.words)
        yield Description(_effect(program))
    if command.assignments:
        yield Description(f"sets {_listed([word.text.partition('=')[0] for word in command.assignments])}")
    if any(name.startswith(("/dev/tcp/", "/dev/udp/")) for name in command.inputs + command.outputs):
        yield Description(Danger.NETWORK.value, alarming=True)
    if command.outputs:
        yield Description(f"writes to {_listed(command.outputs)}")
    if command.in_background:
        yield Description("keeps running in the background")


def _effect(program: Program) -> str:
    name, operands = program.family, _operands(program)
    if name == "sed" and (edited := in_place(program.words)):
        return f"edits {_listed([path.text for path in edited.paths])}"
    if name in ("mv", "cp") and len(operands) == len(program.words) - 1 > 1:
        return f"{_CHANGES[name]} {_listed(operands[:-1])} to {_listed(operands[-1:])}"
    if name in ("mkdir", "touch", "tee") and operands:
        return f"{_CHANGES[name]} {_listed(operands)}"
    if (name == "python" or name in INTERPRETERS) and operands:
        return f"runs {_listed(operands[:1])} with {program.name}"
    subcommand = program.words[git_subcommand(program.words) :][:1] if name == "git" else ()
    return f"runs {_listed([' '.join(word.text for word in (program.words[0], *subcommand))])}"


def _operands(program: Program) -> list[str]:
    return [word.text for word in program.words[1:] if not word.text.startswith("-")]


def _listed(names: list[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= _LONGEST_NAMES else f"{text[:_LONGEST_NAMES]}…"


def _glimpsed(text: str) -> list[Command]:
    """The commands that the grammar sees in a text that is not understood, with any expansion as it was written."""
    found = []
    for node in nodes(text[:_LONGEST_GLIMPSE]):
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            piped = node.prev_sibling is not None and node.prev_sibling.type in ("|", "|&")
            found.append(Command("|" if piped else ";", words=tuple(map(_as_word, parts))))
        elif node.type == "file_redirect":
            with suppress(Unreadable):
                found += [Command("|", inputs=each.inputs, outputs=each.outputs) for each in split(_source(node))]
        if len(found) >= MOST_COMMANDS:
            break
    return found


def _as_word(node: "Node") -> Word:
    with suppress(Unreadable):
        match split(_source(node)):
            case (Command(words=(word,)),):
                return word
    return Word(_source(node))


def _source(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
