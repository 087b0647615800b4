"""The MCP clients that Govsite knows, and which of them a file belongs to."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from gateway.policy.values import JsonObject
from gateway.setup.clients.files import object_at


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CLAUDE_DESKTOP = "claude-desktop"
    CODEX = "codex"
    CURSOR = "cursor"
    GEMINI = "gemini"
    OPENCODE = "opencode"
    VSCODE = "vscode"
    WINDSURF = "windsurf"
    ZED = "zed"
    # Any other that has `mcpServers`.
    OTHER = "other"

    @property
    def label(self) -> str:
        return _LABELS.get(self, self.replace("-", " ").title())

    @property
    def section(self) -> str:
        """The key that holds its entries."""
        return _SECTIONS.get(self, "mcpServers")

    @property
    def ticks_per_second(self) -> int | None:
        """The unit of an entry's `timeout`, if the client documents one."""
        return {Client.CLAUDE_CODE: 1000, Client.GEMINI: 1000, Client.OPENCODE: 1000, Client.ZED: 1}.get(self)


_LABELS = {
    Client.GEMINI: "Gemini CLI",
    Client.OPENCODE: "OpenCode",
    Client.VSCODE: "VS Code",
    Client.OTHER: "the client",
}
_SECTIONS = {
    Client.CODEX: "mcp_servers",
    Client.OPENCODE: "mcp",
    Client.VSCODE: "servers",
    Client.ZED: "context_servers",
}
# By the name of the file, or of its folder.
_PLACES = {
    ".mcp.json": Client.CLAUDE_CODE,
    ".claude.json": Client.CLAUDE_CODE,
    "claude_desktop_config.json": Client.CLAUDE_DESKTOP,
    ".cursor": Client.CURSOR,
    ".gemini": Client.GEMINI,
    "mcp_config.json": Client.WINDSURF,
}
_OWN_KEYS = {Client.GEMINI: {"httpUrl", "trust", "includeTools", "excludeTools"}, Client.WINDSURF: {"serverUrl"}}
_PROJECT_FOLDERS = (".codex", ".cursor", ".gemini", ".opencode", ".vscode", ".zed")


@dataclass(frozen=True)
class Source:
    """Where an entry was written, which decides what its words mean."""

    client: Client = Client.OTHER
    path: Path = Path()
    document: JsonObject = field(default_factory=dict)
    # None for an entry that a user has in every project.
    project: Path | None = None

    @property
    def folder(self) -> Path:
        """Where the client would be running."""
        return self.project or Path.cwd()


def client_of(path: Path, document: JsonObject) -> Client:
    if "mcpServers" not in document:
        if vscode_entries(document) is not None:
            return Client.VSCODE
        for client in (Client.CODEX, Client.ZED, Client.OPENCODE):
            if client.section in document and path.parent.name != ".gemini":
                return client
    if placed := _PLACES.get(path.name) or _PLACES.get(path.parent.name):
        return placed
    if "projects" in document:
        return Client.CLAUDE_CODE
    keys = {key for entry in object_at(document, "mcpServers").values() for key in object_at(entry)}
    usual = Client.GEMINI if path.name == "settings.json" else Client.OTHER
    return next((client for client, own in _OWN_KEYS.items() if own & keys), usual)


def vscode_entries(document: JsonObject) -> JsonObject | None:
    """From `mcp.json`, `settings.json` or a workspace file."""
    for settings in (document, object_at(document, "settings")):
        found = settings.get("servers", settings.get("mcp.servers", object_at(settings, "mcp").get("servers")))
        if isinstance(found, dict):
            return found
    return None


def project_of(path: Path) -> Path | None:
    folder = path.parent
    if folder.name in _PROJECT_FOLDERS:
        return None if folder.parent == Path.home() else folder.parent
    in_project = path.name == ".mcp.json" or path.suffix == ".code-workspace"
    return folder if in_project or (path.stem == "opencode" and folder.name != "opencode") else None
