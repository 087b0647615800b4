"""The placeholders in an entry, filled in as its client would."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gateway.policy.values import JsonObject
from gateway.refusals import Refused
from gateway.setup.clients.files import object_at, objects_in, read_document, read_text
from gateway.setup.clients.known import Client, Source
from gateway.upstreams.secrets.sensitivity import names_secret
from gateway.upstreams.secrets.slots import VARIABLE

_BRACED = (
    r"\$\{(?:(?P<kind>env|input|file|workspaceFolder|config|command):(?!-))?"
    r"(?P<name>(?(kind)[^}]+?|[\w./-]+))(?::-(?P<default>[^}]*))?\}"
)
_NEVER = "(?!)"
_SYNTAX = {
    Client.CODEX: _NEVER,
    Client.ZED: _NEVER,
    Client.GEMINI: rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*)",
    Client.OPENCODE: r"\{(?P<kind>env|file):(?P<name>[^}]+)\}",
}
_LOOKS_LIKE_ONE = re.compile(r"(?<![^\s=:/])(\$[A-Z_]{2}|%[A-Z_]{3,}%|~/)|\$\{")


class Unfilled(Refused):
    """Only the running client knows the value."""


@dataclass
class Placeholders:
    source: Source
    # For the person: what was passed on in a way that they may not expect.
    notes: list[str] = field(default_factory=list)

    def fill(self, text: str, place: str, *, now: bool = False, own: Collection[str] = ()) -> str:
        """With values, or with `${NAME}`. The gateway reads that only where a secret can be, so elsewhere give `now`.

        `own` has the variables that the entry sets itself.
        """
        syntax = re.compile(_SYNTAX.get(self.source.client, _BRACED))
        rest, client = syntax.sub("x", text), self.source.client.label
        if not now and VARIABLE.search(rest):
            self.notes.append(f"Govsite reads the ${{NAME}} in {place} from its environment, which {client} does not")
        elif found := _LOOKS_LIKE_ONE.search(rest):
            self.notes.append(f"the {found[0][0]} in {place} is not expanded, as {client} does not expand it")
        return syntax.sub(lambda match: self._value(match, place, now, own), text)

    def path(self, text: str, place: str, *, own: Collection[str] = ()) -> str:
        """No program or folder is really called `~`, so that is expanded whatever the client."""
        return self.fill(re.sub(r"^~(?=[/\\]|$)", lambda _: str(Path.home()), text), place, now=True, own=own)

    def _value(self, match: re.Match[str], place: str, now: bool, own: Collection[str]) -> str:
        parts = match.groupdict()
        kind, name, default = parts["kind"], parts["name"] or parts["bare"], parts.get("default")
        match kind:
            case "file":
                return self._file(name)
            case "workspaceFolder":
                return str(self._workspace_folder(name))
            case "config" | "command":
                raise Unfilled(f"only the client can fill in {match[0]}; write the value in its place")
            case "input":
                name, default = re.sub(r"\W", "_", name).upper(), self._default_of(name) or default
            case _ if name in (known := self._known()):
                return known[name]
        if name.upper().startswith("GOVSITE_"):
            raise Refused(f"${{{name}}} is one of the gateway's own settings, which no server is given.")
        if default is not None and not os.environ.get(name):
            return default
        if not now or names_secret(name) or name in own:
            if kind == "input":
                self.notes.append(f"{match[0]} is read from {name}, so set that where the gateway runs")
            return f"${{{name}}}"
        if name in os.environ:
            return os.environ[name]
        if parts.get("bare"):
            self.notes.append(f"the $ in {place} is not expanded, as no such variable is set")
            return match[0]
        raise Refused(f"It uses {match[0]}. Set {name} and try again, or write the value in its place.")

    def _known(self) -> dict[str, str]:
        folder = self.source.folder
        return {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), str(folder)),
            "workspaceFolderBasename": folder.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def _file(self, name: str) -> str:
        if "\x00" in (text := read_text(self.source.path.parent / os.path.expanduser(name))):  # noqa: PTH111
            raise Refused(f"{name} holds a NUL, so it cannot be a setting.")
        return text.strip()

    def _default_of(self, name: str) -> str | None:
        document = self.source.document
        for holder in (document, object_at(document, "mcp"), object_at(document, "settings", "mcp")):
            for asked in objects_in(holder.get("inputs")):
                if asked.get("id") == name and isinstance(default := asked.get("default"), str):
                    return default
        return None

    def _workspace_folder(self, name: str) -> Path:
        folder = self.source.folder
        if found := workspace_folders(self.source.path, self.source.document).get(name):
            return found
        if name == folder.name:
            return folder
        files = [*folder.glob("*.code-workspace"), *folder.parent.glob("*.code-workspace")]
        workspaces = [workspace_folders(file, read_document(file)) for file in files]
        named = {folders[name] for folders in workspaces if name in folders and folder in folders.values()}
        if len(named) != 1:
            raise Unfilled(f"no one workspace file says where ${{workspaceFolder:{name}}} is; write the path instead")
        return named.pop()


def workspace_folders(path: Path, document: JsonObject) -> dict[str, Path]:
    """Those of a VS Code workspace file, by name."""
    folders = {}
    for item in objects_in(document.get("folders")):
        if isinstance(item.get("path"), str):
            folder = Path(os.path.normpath(path.parent / item["path"]))
            folders[str(item.get("name") or folder.name)] = folder
    return folders
