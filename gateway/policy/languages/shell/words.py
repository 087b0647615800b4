"""Splitting plain shell text into commands, and those into words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_QUOTED = r"""'[^']*+'|"(?:[^"\\$`!]|\\[^\n]|\$(?=["\\ |)/])|!(?=[ ="]))*+"|\\[^\n]"""
# An interactive shell expands ! from its history, and completes at a tab.
_BARE = r"""[^\s'"\\$`;&|<>()!]|!(?=[ =])"""
_PART = re.compile(rf"({_QUOTED})|.")
_TOKEN = re.compile(
    r"(?P<blank> +(?:\\\n)?|#[^\n]*)"
    r"|(?P<redirect>&>>?|[012]?(?:>>|>&|>|<))"
    r"|(?P<joiner>&&|\|\||\|&?|[;&\n])"
    rf"|(?P<word>(?:{_QUOTED}|{_BARE})++(?=[ \n;&|]|\Z))"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_HIDDEN = "_"


class Unreadable(ValueError):
    """The text holds something that is not understood."""


@dataclass(frozen=True, slots=True)
class Word:
    """`text` has lost its quotes. In a glob, `stem` is what comes before the first wildcard."""

    text: str
    stem: str | None = None

    @property
    def is_glob(self) -> bool:
        return self.stem is not None


Words = tuple[Word, ...]


@dataclass(slots=True)
class Command:
    """`joiner` is the operator before it: `;`, `&&`, `||` or `|`."""

    joiner: str = ";"
    assignments: Words = ()
    words: Words = ()
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    joins_streams: bool = False
    in_background: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the shell does nothing for it but run it and wait. Bash opens a socket for `< /dev/tcp/…`."""
        devices = any(name.startswith(("/dev/", "~")) and name != "/dev/null" for name in self.inputs)
        return not (self.outputs or self.in_background or devices)


def split(text: str) -> tuple[Command, ...]:
    commands, tokens, ended = [Command()], _tokens(text), False
    for kind, token in tokens:
        command = commands[-1]
        if kind == "joiner":
            if command != Command(command.joiner):
                command.in_background = token == "&"
                command.joins_streams |= token == "|&"
                commands.append(Command({"\n": ";", "&": ";", "|&": "|"}.get(token, token)))
            elif token != "\n":
                raise Unreadable
            ended = False
        elif kind == "redirect":
            kind, target = next(tokens, ("", ""))
            if kind != "word":
                raise Unreadable
            _redirect(command, token, _word(target))
            # To sh, &> ends a command, and the next word begins another.
            ended |= token.startswith("&")
        elif ended:
            raise Unreadable
        elif not command.words and _ASSIGNMENT.match(token):
            command.assignments += (Word(_word(token).text),)
        else:
            command.words += (_word(token),)
    return tuple(commands[:-1] if commands[-1] == Command() else commands)


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise Unreadable
        if token.lastgroup != "blank":
            yield token.lastgroup or "", token[0]
        at = token.end()


def _redirect(command: Command, operator: str, target: Word) -> None:
    if target.is_glob:
        raise Unreadable
    if operator.endswith("<"):
        command.inputs.append(target.text)
    elif operator.endswith("&") and target.text in ("1", "2"):
        command.joins_streams = True
    elif target.text != "/dev/null":
        command.outputs.append(target.text)


def _word(source: str) -> Word:
    text = bare = ""
    for part in _PART.finditer(source):
        letters = _unquoted(part[0]) if part[1] else part[0]
        text += letters
        bare += _HIDDEN * len(letters) if part[1] else letters
    braced = bare.partition("{")[2].rpartition("}")[0]
    if "," in braced or ".." in braced:
        raise Unreadable
    wildcard = re.search(r"[*?\[]", bare)
    return Word(text, text[: wildcard.start()] if wildcard else None)


def _unquoted(part: str) -> str:
    if part[0] == '"':
        return re.sub(r'\\([\\"$`])', r"\1", part[1:-1])
    return part[1:-1] if part[0] == "'" else part[1:]
