"""The words of `find`, which has a grammar of its own."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from gateway.policy.languages.shell.words import Unreadable, Word, Words

RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
_FLAG = re.compile(
    r"[()!]|-(?:a|o|and|or|not|true|false|empty|readable|writable|executable|prune|quit|depth|xdev|mount|daystart"
    r"|nouser|nogroup|print|print0|ls)"
)
_VALUED = re.compile(
    r"-(?:i?(?:name|path|wholename|regex|lname)|regextype|x?type|m(?:ax|in)depth|size|perm|user|group|[ug]id|links"
    r"|[acm](?:time|min)|newermt|printf)"
)
# What find puts for {} begins with a starting point, so it is no option. It may be many words, as a glob may.
_FOUND = Word("./*", "./")


@dataclass(slots=True)
class Search:
    paths: list[Word]
    follows_links: bool
    commands: list[Words] = field(default_factory=list)
    primaries: set[str] = field(default_factory=set)

    @property
    def prints_only_names(self) -> bool:
        """Each ended by a NUL, so that no file's name can pass for two."""
        return self.primaries & {"-print0", "-print", "-printf", "-ls", "-exec"} == {"-print0"}


def search(arguments: Words) -> Search:
    """Refuses an action that writes. The caller judges the commands of -exec."""
    follows_links = arguments[:1] in ((Word("-L"),), (Word("-H"),))
    arguments = arguments[follows_links:]
    starts = list(takewhile(lambda word: not word.text.startswith(("-", "(", ")", "!", ",")), arguments))
    expression = arguments[len(starts) :]
    if any(word.stem == "" for word in starts) or any(word.is_glob for word in expression):
        raise Unreadable
    found, at = Search(starts, follows_links), 0
    while at < len(expression):
        primary, rest = expression[at].text, expression[at + 1 :]
        found.primaries.add(primary)
        if primary == "-exec":
            command = executed(rest)
            if any("{}" in word.text and word.text != "{}" for word in command):
                raise Unreadable
            found.commands.append(tuple(_FOUND if word.text == "{}" else word for word in command))
            at += len(command) + 1
        elif rest and primary in ("-newer", "-samefile"):
            found.paths.append(rest[0])
            at += 1
        elif rest and _VALUED.fullmatch(primary):
            at += 1
        elif not _FLAG.fullmatch(primary):
            raise Unreadable
        at += 1
    return found


def executed(words: Words) -> Words:
    """The command with which the words after -exec begin."""
    for at, word in enumerate(words[1:], 1):
        if word.text == ";" or (word.text == "+" and words[at - 1].text == "{}"):
            return words[:at]
        # Some versions end the command at any +.
        if word.text == "+":
            break
    raise Unreadable
