"""The `read_when` that init proposes for a shell, a SQL console or an editor.

It loosens a policy, so it goes by lists of what is understood. Any other tool or argument leaves a call a write.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from gateway.policy.offers import conditions
from gateway.policy.offers.conditions import quoted
from gateway.policy.schema.kinds import kinds_of, plain_name, words_in
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import JsonObject
from gateway.setup.workspaces import Workspace

# A tool with any other word in its name, such as save_query or block_command, may do more than run its text.
_RUNNING = re.compile(
    r"run|exec(ute)?|start|read|raw|shell|bash|sh|terminal|commands?|cmd|process"
    r"|query|statement|sql|db|database|pg|postgres(ql)?|mysql|mariadb|sqlite"
)
# Redis and debuggers take commands too, and PowerShell quotes in its own way.
_A_SHELL = re.compile(r"shell|bash|terminal|machine|directory", re.IGNORECASE)
_ANOTHER_SHELL = re.compile(r"powershell|pwsh|cmd\.exe|win32|\bWindows\b", re.IGNORECASE)
# These bound or explain a call, and do not change what runs.
_HARMLESS = re.compile(
    r"timeout(ms|secs?|seconds)?|description|explanation|reason|securityrisk"
    r"|limit|max(rows|lines|output\w*)|viewrange"
)


class Kind(Enum):
    SHELL = "commands that only read"
    SQL = "queries that only read"
    EDITOR = "views of files"


@dataclass(frozen=True, kw_only=True)
class Reads:
    """How a tool's reads can be told from its writes."""

    kind: Kind
    # The argument that is judged: a command, a query, or an editor's choice of action.
    argument: str
    # The argument that must lie in the project, if any: a working folder, or the file to view.
    path: str
    harmless: tuple[str, ...]

    def lacks(self, workspace: Workspace) -> str:
        """What must be known before a condition can be proposed, if anything."""
        if self.kind is Kind.SQL:
            return "" if workspace.dialect else "its SQL dialect is unknown"
        if not workspace.folders:
            return "no project folder is known: give --folder"
        elsewhere = self.kind is Kind.SHELL and workspace.start and not (workspace.starts_inside or self.path)
        return "its cwd is outside the project" if elsewhere else ""

    def sentence(self, workspace: Workspace) -> str:
        if self.kind is Kind.SQL:
            return f"{workspace.dialect} {self.kind.value} run at once"
        return f"{self.kind.value} inside {', '.join(workspace.folders)} run at once"

    def condition(self, workspace: Workspace) -> str:
        judged, folders = conditions.argument(self.argument), quoted(workspace.folders)
        match self.kind:
            case Kind.SQL:
                parts = [f"sql_reads({judged}, {quoted(workspace.dialect)})"]
            case Kind.EDITOR:
                parts = [f'{judged} == "view"', _inside(conditions.argument(self.path), workspace.folders)]
            case Kind.SHELL:
                parts = [f"shell_reads({judged}, {folders})"]
                if self.path:
                    # Relative paths count as inside, so a call must say where it runs unless the server starts there.
                    each = "all" if workspace.starts_inside else "exists"
                    parts.append(f"values(args, {quoted([self.path])}).{each}(p, {_inside('p', workspace.folders)})")
        known = [name for name in (self.argument, self.path, *self.harmless) if name]
        return conditions.all_of(*parts, f"args.all(name, name in {quoted(known)} || args[name] == null)")


def reads_of(definition: JsonObject) -> Reads | None:
    kinds, schema = kinds_of(definition), definition["inputSchema"]
    top, about = Place.top(schema), f"{definition['name']} {definition.get('description', '')}"
    words = words_in(definition["name"])
    runs_its_text = definition["name"].isascii() and bool(words) and all(map(_RUNNING.fullmatch, words))
    viewing = [name for name in top.names if any("view" in node.get("enum", ()) for node in top.under(name).nodes)]
    if kinds.query and runs_its_text:
        kind, argument, path = Kind.SQL, kinds.query, ""
    elif kinds.command and runs_its_text and _A_SHELL.search(about) and not _ANOTHER_SHELL.search(about):
        kind, argument, path = Kind.SHELL, kinds.command, kinds.working_folder
    elif viewing == ["command"] and "path" in kinds.paths:
        kind, argument, path = Kind.EDITOR, "command", "path"
    else:
        return None
    harmless = tuple(name for name in top.names if _HARMLESS.fullmatch(plain_name(name)))
    if set(schema.get("required", ())) - {argument, path, *harmless}:
        return None
    return Reads(kind=kind, argument=argument, path=path, harmless=harmless)


def _inside(path: str, folders: Sequence[str]) -> str:
    tests = [f"under({path}, {quoted(folder)})" for folder in folders]
    return tests[0] if len(tests) == 1 else f"({' || '.join(tests)})"
