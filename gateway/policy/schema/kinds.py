"""What a tool's arguments seem to hold, by their names and the tool's own words.

These are guesses. They shape what is shown and proposed to a person, and no decision rests on them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.policy.cel.syntax import Node
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import JsonObject

# Names are compared in lower case, without underscores and hyphens.
_COMMAND = re.compile(r"(shell|bash)?(command|cmd)(line)?|(shell|bash)script")
_WORKING_FOLDER = re.compile(r"cwd|work(ing)?(dir|directory|folder)|dir(ectory|path)?")
_QUERY = re.compile(r"(sql)?(query|statement)?")
_PATH = re.compile(r".*paths?|file(name)?s?|dir(ectory)?|folder")
_ENDS_OF_A_MOVE = frozenset({"source", "destination", "src", "dest", "dst"})
_CONTENT = re.compile(r"(file|new)?contents?|filetext")
_RECIPIENT = re.compile(r"to|b?cc|recipients?|(to|recipient)(email|address)(s|es)?|channel(id)?|chatid")

_ABOUT_A_SHELL = re.compile(r"shell|bash|\bz?sh\b|terminal|command|\bexec", re.IGNORECASE)
_ABOUT_SQL = re.compile(r"sql|postgres|mariadb|(?-i:\b(SELECT|INSERT|UPDATE|DELETE)\b)", re.IGNORECASE)
_ABOUT_FILES = re.compile(r"file|director|folder", re.IGNORECASE)
DIALECTS = {"postgres": "postgres", "mysql": "mysql|mariadb", "sqlite": "sqlite"}
_DATABASES = DIALECTS | {"other": "duckdb|snowflake|bigquery|clickhouse|oracle|mssql|sql ?server|redshift|databricks"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Kinds:
    """Each is the name of a top-level argument, or empty."""

    # Shell text, and the folder in which it runs.
    command: str = ""
    working_folder: str = ""
    # SQL text. `dialect` is no argument, but one of those that `sql_reads` takes.
    query: str = ""
    dialect: str = ""
    # Each holds a path, or a list of them.
    paths: tuple[str, ...] = ()
    # All of a file's new text.
    content: str = ""
    recipients: tuple[str, ...] = ()


def kinds_of(definition: JsonObject, read_when: Node | None = None) -> Kinds:
    """What the tool's `read_when` passes to a shell or SQL function outweighs any guess."""
    top = Place.top(definition.get("inputSchema", {}))
    places = {name: top.under(name) for name in top.names}
    texts = [name for name, place in places.items() if _takes_text(place)]
    texts_or_lists = [name for name, place in places.items() if name in texts or _takes_text(place.item())]

    def about(argument: str) -> str:
        own = [node.get("description") for node in places[argument].nodes]
        return " ".join(str(each or "") for each in (definition.get("name"), definition.get("description"), *own))

    command = next((name for name in _named(_COMMAND, texts) if _ABOUT_A_SHELL.search(about(name))), "")
    query = next((name for name in _named(_QUERY, texts) if _ABOUT_SQL.search(f"{name} {about(name)}")), "")
    dialect = dialect_in(about(query)) if query else ""
    for function, argument, rest in _judged(read_when) if read_when else ():
        if function.startswith("shell_"):
            command = argument
        elif function.startswith("sql_"):
            query, dialect = argument, str(rest[0].value) if rest[0].kind == "constant" else dialect
    moved = [
        name for name in texts_or_lists if plain_name(name) in _ENDS_OF_A_MOVE and _ABOUT_FILES.search(about(name))
    ]
    paths = (*_named(_PATH, texts_or_lists), *moved)
    return Kinds(
        command=command,
        working_folder=next(_named(_WORKING_FOLDER, texts), "") if command else "",
        query=query,
        dialect=dialect,
        paths=paths,
        content=next(_named(_CONTENT, texts), "") if paths else "",
        recipients=tuple(_named(_RECIPIENT, texts_or_lists)),
    )


def dialect_in(text: str) -> str:
    """Empty unless it names just one."""
    return dialect_among(databases_in(text))


def databases_in(text: str) -> set[str]:
    return {name for name, words in _DATABASES.items() if re.search(words, text, re.IGNORECASE)}


def dialect_among(databases: set[str]) -> str:
    return min(databases) if len(databases) == 1 and databases <= DIALECTS.keys() else ""


def words_in(name: str) -> list[str]:
    """Of a name in snake_case, kebab-case or camelCase."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def plain_name(name: str) -> str:
    return re.sub(r"[_-]", "", name).lower()


def _named(pattern: re.Pattern[str], names: list[str]) -> Iterator[str]:
    return (name for name in names if plain_name(name) and pattern.fullmatch(plain_name(name)))


def _takes_text(place: Place) -> bool:
    """Free text, and not one of a few choices, as an editor's `command` is."""
    if any(node.keys() & {"enum", "const"} for node in place.nodes):
        return False
    return any("string" in node.get("type", ()) for node in place.nodes)


def _judged(tree: Node) -> Iterator[tuple[str, str, tuple[Node, ...]]]:
    """Each function that is given a top-level argument first, with that argument's name and what else it is given."""
    for node in tree.walk():
        first = node.children[0] if node.kind == "call" and node.children else None
        if first and first.kind == "select" and first.children == (Node("variable", "args"),):
            yield node.name, first.name, node.children[1:]
