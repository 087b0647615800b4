"""The servers in an MCP client's config file, as Claude Desktop, Claude Code, Cursor and VS Code save it."""

import json
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import jsonc  # type: ignore[import-untyped]

from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.setup.client_entries import LeftOut, is_gateway, spec_of

# Claude Code keeps its history in the same file.
MAX_CONFIG_BYTES = 64 * 1024 * 1024


@dataclass
class ClientConfig:
    # The key that holds the entries, which the config that replaces them must use too.
    section: str
    servers: dict[str, ServerSpec] = field(default_factory=dict)
    # Why, by the entry's name.
    left_out: dict[str, str] = field(default_factory=dict)


def read_client_config(path: Path, *, skip: tuple[str, ...] = ()) -> ClientConfig:
    """Raises `Refused` if the file is malformed, or has no server that Govsite can take over."""
    document = _parse(path)
    section, entries, elsewhere = _entries(path, document)
    if unknown := sorted(set(skip) - entries.keys() - set(map(_name, entries))):
        raise Refused(f"{path} has no server named {unknown[0]} to skip. It has: {', '.join(entries)}.")
    config = ClientConfig(section, left_out=elsewhere)
    for written, entry in entries.items():
        name = _name(written)
        try:
            if written in skip or name in skip:
                raise LeftOut("it was skipped")
            if is_gateway(name, entry):
                raise LeftOut("it is Govsite itself")
            if not name or name in config.servers:
                raise Refused("Its name has no letters, or is too like another entry's. Rename it.")
            config.servers[name] = spec_of(entry, _project(path))
        except LeftOut as reason:
            config.left_out[written] = str(reason)
        except Refused as fault:
            raise Refused(f"{path}, server {written}: {fault}") from None
    if not config.servers:
        reasons = "".join(f"\n  {name} is left out: {reason}." for name, reason in config.left_out.items())
        raise Refused(f"{path} has no server to put behind Govsite.{reasons}")
    return config


def _parse(path: Path) -> Json:
    def without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
        if len(members := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise Refused(f"{path} has the key {key!r} twice in one object. Remove or rename one.")
        return members

    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise Refused(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Copy its mcpServers to a file of their own.")
        text = data.decode(json.detect_encoding(data))
        # Numbers stay as they were written, since each becomes an argument or a variable.
        return jsonc.loads(text, object_pairs_hook=without_repeats, parse_int=str, parse_float=str)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"{path}, line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        # The parser does not count the lines that block comments and trailing commas took up.
        further = " or below" if error.doc.count("\n") < text.count("\n") else ""
        line = min(error.lineno, text.count("\n") + 1)
        raise Refused(f"{path}, line {line}{further}: This is not valid JSON. {error.msg}.") from None
    except RecursionError:
        raise Refused(f"{path} is nested too deeply to be a client's config.") from None


def _entries(path: Path, document: Json) -> tuple[str, JsonObject, dict[str, str]]:
    """The section's name, its entries, and those that Claude Code keeps for other folders."""
    top = _object(document)
    vscode = top.get("servers", top.get("mcp.servers", _object(top.get("mcp")).get("servers")))
    projects = {
        folder: _object(_object(project).get("mcpServers")) for folder, project in _object(top.get("projects")).items()
    }
    if not isinstance(top.get("mcpServers", vscode), dict) and not any(projects.values()):
        raise Refused(f'{path} has no "mcpServers" object, nor "servers" as VS Code has. Is it a client\'s config?')
    entries = _object(vscode) | _object(top.get("mcpServers")) | projects.pop(str(Path.cwd()), {})
    elsewhere = {
        name: f"it belongs to the project {folder}; run this command there to take it"
        for folder, servers in projects.items()
        for name in servers
        if name not in entries
    }
    return "servers" if vscode and "mcpServers" not in top else "mcpServers", entries, elsewhere


def _object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _name(written: str) -> str:
    return re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", written)).strip(".-")[:64]


def _project(path: Path) -> Path:
    """The folder in which the client would start its servers."""
    folder = path.absolute().parent
    if folder.name in (".vscode", ".cursor") and folder.parent != Path.home():
        return folder.parent
    return folder if path.name == ".mcp.json" else Path.cwd()
