"""What a tool seems to do, and which of its arguments an offer may leave open. What is not known is held as it is."""

import re
from dataclasses import dataclass, replace

from gateway.policy.hooks.own_tools import Does, OwnTool, own_tool, understood_arguments
from gateway.policy.schema.kinds import Kinds, plain_name, words_in
from gateway.policy.schema.subschemas import Place
from gateway.policy.tools import Tool
from gateway.policy.values import Json

_EDITS = re.compile(r"(re|over)?write|edit(or)?|create|append|insert|replace|update|mkdir|touch|move|copy|rename")
_READS = re.compile(r"view|read|list")
_DELETES = re.compile(r"delete|remove|rm|rmdir|unlink|trash|drop|erase|purge|clean|clear|reset|truncate|destroy")
_RUNS = re.compile(r"run|exec(ute)?|eval|tests?|build|install|commit")
# A link leads out of any folder, and a mode makes a file into a program.
_NO_EDIT = re.compile(r"(sym|hard)?link|chmod|permissions?|upload|download|share|url")

# These match the whole of an argument's name, in lower case and without underscores and hyphens.
_WORDS = re.compile(r"(html|text|plain)?(text|body|content|message)|html|subject|title|comment|description")
_EDITED = re.compile(
    r"(file|old|new|insert)?(contents?|text|str(ing)?)|edits|(insert|start|end)?line(number)?|(view|line)?range"
    r"|dryrun|replaceall|expectedreplacements|encoding"
)
_RUNNING = re.compile(r"timeout(ms|s|secs?|seconds)?|description|explanation")


@dataclass(frozen=True, slots=True)
class Role:
    kinds: Kinds
    edits: bool
    deletes: bool
    runs_code: bool
    # The arguments whose values make no difference to what is reached.
    open: frozenset[str]
    # For an editor's arguments that take one of a few words, those words that edit or read.
    choices: dict[str, list[str]]
    views: bool = False


def role_of(tool: Tool) -> Role:
    own = own_tool(tool.client, tool.remote_name)
    return _known(tool, own) if own and (own.names_files or own.does is Does.RUNS) else _guessed(tool)


def _known(tool: Tool, own: OwnTool) -> Role:
    """All that a client's own tool reaches is in its `paths`, or in its `command` and `cwd`."""
    return Role(
        kinds=replace(tool.kinds, paths=("paths",) if own.names_files else ()),
        edits=own.does is Does.EDITS,
        deletes=own.does is Does.DELETES,
        runs_code=False,
        open=frozenset(understood_arguments(tool.client, own)) - {"paths", tool.kinds.command},
        choices={},
        views=own.does is Does.READS,
    )


def _guessed(tool: Tool) -> Role:
    kinds, top, name = tool.kinds, Place.top(tool.input_schema), tool.remote_name
    deletes, runs_code = says_delete(name), _says(_RUNS, name)
    is_other = kinds.command or kinds.query or kinds.recipients or deletes or runs_code or _says(_NO_EDIT, name)
    edits = bool(kinds.paths) and _says(_EDITS, name) and not is_other
    pattern = _RUNNING if kinds.command else _EDITED if edits else _WORDS
    offered = {each: _choices(top.under(each)) for each in top.names} if edits else {}
    return Role(
        kinds=kinds,
        edits=edits,
        deletes=deletes,
        runs_code=runs_code,
        open=frozenset(
            each for each in top.names if pattern.fullmatch(plain_name(each)) and not _holds_paths(top.under(each))
        ),
        choices={each: words for each, words in offered.items() if words},
    )


def says_delete(value: Json) -> bool:
    return _says(_DELETES, value)


def says_read(value: Json) -> bool:
    return _says(_READS, value) and not _says(_EDITS, value)


def _says(pattern: re.Pattern[str], value: Json) -> bool:
    return isinstance(value, str) and any(map(pattern.fullmatch, words_in(value)))


def _choices(place: Place) -> list[str]:
    words = (word for node in place.nodes for word in node.get("enum", ()))
    return [
        word
        for word in words
        if (_says(_EDITS, word) or says_read(word)) and not any(_says(p, word) for p in (_DELETES, _RUNS, _NO_EDIT))
    ]


def _holds_paths(place: Place) -> bool:
    return any(re.search("path|file", name, re.IGNORECASE) for name in (*place.names, *place.item().names))
