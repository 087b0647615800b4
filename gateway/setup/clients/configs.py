"""The servers in an MCP client's config file."""

import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

from gateway.policy.values import Json
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.setup.clients.disabled_servers import reasons_to_leave_out
from gateway.setup.clients.entries import LeftOut, is_gateway, read_entry
from gateway.setup.clients.files import MAX_CONFIG_BYTES as MAX_CONFIG_BYTES
from gateway.setup.clients.files import object_at, read_document
from gateway.setup.clients.known import Client, Source, client_of, project_of, vscode_entries
from gateway.setup.clients.placeholders import workspace_folders
from gateway.setup.clients.restrictions import Restriction, restrictions_on
from gateway.setup.clients.settings import settings_of


@dataclass
class ClientConfig:
    # The key that holds the entries, which the config that replaces them must use too.
    section: str
    servers: dict[str, ServerSpec] = field(default_factory=dict)
    # Why, by the entry's name.
    left_out: dict[str, str] = field(default_factory=dict)
    source: Source = field(default_factory=Source)
    # These two are by server.
    restrictions: dict[str, list[Restriction]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    # The servers that the first release left out. They must not make a script fail that worked with it.
    optional: set[str] = field(default_factory=set)


def read_client_config(path: Path, *, skip: tuple[str, ...] = (), client: Client | None = None) -> ClientConfig:
    """Raises `Refused` if the file is malformed, or has no server that Govsite can take over."""
    document, full = read_document(path), Path(os.path.normpath(path.absolute()))
    project = next(iter(workspace_folders(full, document).values()), project_of(full))
    source = Source(client or client_of(full, document), full, document, project)
    entries, elsewhere = _entries(source)
    if unknown := sorted(set(skip) - entries.keys() - set(map(_name, entries))):
        raise Refused(f"{path} has no server named {unknown[0]} to skip. It has: {', '.join(entries)}.")
    config, settings = ClientConfig(source.client.section, left_out=elsewhere, source=source), settings_of(source)
    for written, (entry, its_source) in entries.items():
        name, keys = _name(written), object_at(entry)
        optional = bool(keys.get("cwd")) or str(keys.get("type", keys.get("transportType"))).lower() == "sse"
        try:
            if written in skip or name in skip:
                raise LeftOut("it was skipped")
            if is_gateway(name, entry):
                raise LeftOut("it is Govsite itself")
            if reason := next(reasons_to_leave_out(written, keys, settings), None):
                raise LeftOut(reason)
            if not name or name in config.servers:
                raise Refused("Its name has no letters, or is too like another entry's. Rename it.")
            restrictions = restrictions_on(written, keys, source.client, settings)
            config.servers[name], config.notes[name] = read_entry(entry, its_source)
            config.restrictions[name] = restrictions
            config.optional |= {name} if optional else set()
        except LeftOut as reason:
            config.left_out[written] = str(reason)
        except Refused as fault:
            if not optional:
                raise Refused(f"{path}, server {written}: {fault}") from None
            config.left_out[written] = f"its entry has a fault: {str(fault).removesuffix('.')}"
    if not config.servers:
        reasons = "".join(f"\n  {name} is left out: {reason}." for name, reason in config.left_out.items())
        raise Refused(f"{path} has no server to put behind Govsite.{reasons}")
    return config


def _entries(source: Source) -> tuple[dict[str, tuple[Json, Source]], dict[str, str]]:
    """The entries, and why not those that Claude Code keeps for other folders."""
    document, section = source.document, source.client.section
    vscode = vscode_entries(document)
    projects = {name: object_at(document, "projects", name, "mcpServers") for name in object_at(document, "projects")}
    if not isinstance(document.get(section, vscode), dict) and not any(projects.values()):
        others = ", ".join(sorted({f'"{client.section}"' for client in Client} - {f'"{section}"'}))
        raise Refused(f'{source.path} has no "{section}" object, nor any of {others}. Is it a client\'s config?')
    entries = {name: (entry, source) for name, entry in ((vscode or {}) | object_at(document, section)).items()}
    here = replace(source, project=Path.cwd())
    entries |= {name: (entry, here) for name, entry in projects.pop(str(here.project), {}).items()}
    elsewhere = {
        name: f"it belongs to the project {folder}; run this command there to take it"
        for folder, servers in projects.items()
        for name in servers
        if name not in entries
    }
    return entries, elsewhere


def _name(written: str) -> str:
    return re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", written)).strip(".-")[:64]
