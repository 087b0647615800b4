"""Parsing shell text.

The grammar says which constructs a text holds. It cannot be trusted with where a word or a command ends: it drops
some line breaks and escaped spaces, and gives the words after a redirection to the redirection. So `words` splits
the text, and a text is understood only if both accept it.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from gateway.policy.languages.shell.words import Command, Unreadable, split

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST_TEXT = 10_000
MOST_COMMANDS = 100

_UNDERSTOOD = frozenset(
    {"program", "list", "pipeline", "command", "command_name", "comment"}
    | {"redirected_statement", "file_redirect", "file_descriptor", "variable_assignment", "variable_name"}
    | {"word", "number", "string", "string_content", "raw_string", "concatenation"}
)
_KEYWORDS = frozenset(
    {"!", "{", "}", "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done"}
    | {"case", "esac", "function", "coproc"}
)


def parse(text: str) -> tuple[Command, ...]:
    """The commands of a text that is nothing but simple commands and the operators between them."""
    if len(text) > LONGEST_TEXT or not (commands := _parse(text)):
        raise Unreadable
    return commands


@lru_cache(maxsize=128)
def _parse(text: str) -> tuple[Command, ...]:
    if not text.replace("\n", "").replace("\t", "").isprintable():
        return ()
    try:
        commands = split(text)
    except Unreadable:
        return ()
    if len(commands) > MOST_COMMANDS or not all(_names_a_program(command) for command in commands):
        return ()
    understood = all(not node.has_error and node.type in _UNDERSTOOD for node in nodes(text))
    return commands if understood else ()


def _names_a_program(command: Command) -> bool:
    return bool(command.words) and not command.words[0].is_glob and command.words[0].text not in _KEYWORDS


def nodes(text: str) -> Iterator["Node"]:
    """The named nodes of the text's tree, in the text's order."""
    from tree_sitter import Parser

    # A parser cannot be shared between threads, and costs little.
    waiting = [Parser(_bash()).parse(text.encode(errors="replace")).root_node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.named_children))


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
