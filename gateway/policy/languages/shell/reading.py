"""Whether one command only reads, and what it names."""

import re
from dataclasses import dataclass, field

from gateway.policy.languages.shell import find
from gateway.policy.languages.shell.known.git import BEFORE_SUBCOMMAND, GIT_READERS
from gateway.policy.languages.shell.known.readers import NEVER_WRITE, READERS, SHOW_VERSIONS, TAKE_LISTS, Reader
from gateway.policy.languages.shell.known.scripts import JQ_REACHES_OUT, ONLY_PRINT
from gateway.policy.languages.shell.options import Arguments, Options, scan
from gateway.policy.languages.shell.paths import HOME, joined, leads_out, possible_paths
from gateway.policy.languages.shell.words import Command, Unreadable, Word, Words

XARGS = Options("-0rt --null --no-run-if-empty", values="-ILPdn --max-args")
# Not -v or %n, with which bash's own printf assigns to a variable.
_FORMAT = re.compile(r"(?!-)(?:[^%]|%%|%-?[\d.]*+[sdf])*+")
# Git's formats for a signature.
_RUNS_GPG = re.compile(r"%[-+ ]?G|%\(\*?signature")


@dataclass(slots=True)
class Reading:
    paths: list[Word] = field(default_factory=list)
    unbounded: bool = False
    """It may show more than what lies under its paths."""


def reading(words: Words, feeder: Command | None = None) -> Reading | None:
    """None unless these words are known to change nothing. `feeder` is the command that is piped into them."""
    try:
        if words[0].text == "xargs":
            return _xargs(words[1:], feeder)
        return _find(words[1:]) if words[0].text == "find" else _simple(words)
    except Unreadable:
        return None


def _simple(words: Words) -> Reading:
    program, arguments = words[0].text, words[1:]
    globs = [word for word in arguments if word.is_glob]
    if program in SHOW_VERSIONS and arguments == (Word("--version"),):
        return Reading()
    if program == "echo":
        return Reading(globs)
    if program == "printf" and arguments and not arguments[0].is_glob and _FORMAT.fullmatch(arguments[0].text):
        return Reading(globs)
    if program == "cd" and len(arguments) <= 1 and not globs:
        return Reading([Word(HOME) if word.text.startswith("-") else word for word in arguments] or [Word(HOME)])
    return _git(arguments) if program == "git" else _listed(words, READERS)


def _listed(words: Words, table: dict[str, Reader]) -> Reading:
    """A table's key is one word, or two."""
    for length in (2, 1):
        name = " ".join(word.text for word in words[:length])
        if name in table and name.split(" ") == [word.text for word in words[:length]]:
            return _read(name if table is READERS else "git", table[name], words[length:])
    raise Unreadable


def _read(program: str, reader: Reader, words: Words) -> Reading:
    arguments = scan(words, reader)
    _check_operands(reader, arguments)
    operands, scripts = arguments.operands, arguments.values(reader.script or "")
    if reader.script is not None and not scripts:
        scripts, operands = operands[:1], operands[1:]
    _check_scripts(program, scripts, arguments)
    # To rg, -f=name is -f name.
    paths = [Word(file.text.removeprefix("=")) for file in arguments.values(reader.files)]
    if reader.text is None:
        paths += operands + [word for word in arguments.late if leads_out(word.text)]
    unbounded = reader.private or bool(arguments.values(reader.leaving))
    unbounded |= program == "jq" and any(JQ_REACHES_OUT.search(script.text) for script in scripts)
    if arguments.loose:
        if program not in NEVER_WRITE:
            raise Unreadable
        # A file's name can pass for an option, and so make a path of any other word. A folder's can begin -f/.
        paths += possible_paths(words)
        unbounded |= program in TAKE_LISTS or bool(reader.files and any("/" in word.text for word in arguments.loose))
    return Reading(list(dict.fromkeys(paths)), unbounded)


def _check_operands(reader: Reader, arguments: Arguments) -> None:
    operands = arguments.operands
    if reader.most is not None and len(operands[:1] + arguments.late) > reader.most:
        raise Unreadable
    if (reader.most is not None or reader.text is not None) and any(word.is_glob for word in operands):
        raise Unreadable
    if reader.text is not None and not all(re.fullmatch(reader.text, word.text) for word in operands):
        raise Unreadable
    if reader.needs and operands and (not arguments.values(reader.needs) or arguments.has_late_option):
        raise Unreadable


def _check_scripts(program: str, scripts: list[Word], arguments: Arguments) -> None:
    if any(script.is_glob for script in scripts):
        raise Unreadable
    if program in ONLY_PRINT:
        # Outside GNU, a late -e leaves the first operand to be the script. To gawk, /inet/… is a socket.
        misleading = arguments.has_late_option or any(word.text.startswith("/inet") for word in arguments.operands[1:])
        if misleading or not all(ONLY_PRINT[program].fullmatch(script.text) for script in scripts):
            raise Unreadable


def _git(words: Words) -> Reading:
    before = scan(words, BEFORE_SUBCOMMAND, until_operand=True)
    if any(_RUNS_GPG.search(word.text) for word in words):
        raise Unreadable
    found, folder = _listed(tuple(before.operands), GIT_READERS), ""
    for step in before.values("-C"):
        folder = joined(folder, step.text)
    found.paths = [Word(joined(folder, path.text), path.stem) for path in found.paths]
    found.paths += [Word(folder)] if folder else []
    return found


def _find(words: Words) -> Reading:
    search = find.search(words)
    inner = [_simple(command) for command in search.commands]
    paths = search.paths + [path for each in inner for path in each.paths]
    return Reading(paths, search.follows_links or any(each.unbounded for each in inner))


def _xargs(words: Words, feeder: Command | None) -> Reading:
    arguments = scan(words, XARGS, until_operand=True)
    command = tuple(arguments.operands)
    if not command or command[0].text not in NEVER_WRITE or any(mark.text != "{}" for mark in arguments.values("-I")):
        raise Unreadable
    # The names must land among the operands, and not in an option's value or a pattern's place.
    found = _simple((*command, Word("./*", "./")))
    whole_names = bool(arguments.values("-0 --null")) and not arguments.values("-Id")
    found.unbounded |= not (whole_names and feeder and _lists_names(feeder))
    return found


def _lists_names(command: Command) -> bool:
    plain_find = command.words[0].text == "find" and not command.joins_streams
    return plain_find and find.search(command.words[1:]).prints_only_names
