"""One entry of a client's config, as the settings of a server."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from django.conf import settings
from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from gateway.identity.keys import AGENT_KEY_PREFIX, RUN_KEY_PREFIX
from gateway.policy.problems import problems_in
from gateway.policy.values import Json, JsonObject, strings
from gateway.policy.written.durations import format_duration
from gateway.policy.written.fields import Text
from gateway.policy.written.specs import GATEWAY_SERVER, ServerSpec
from gateway.refusals import Refused
from gateway.setup.clients.known import Client, Source
from gateway.setup.clients.placeholders import Placeholders, Unfilled
from gateway.setup.clients.working_folders import placed

_OUR_KEY = re.compile(rf"\b({AGENT_KEY_PREFIX}|{RUN_KEY_PREFIX})[0-9a-f]{{64}}\b|\bGOVSITE_(KEY|URL)\b")
_LONGEST_SECONDS = 24 * 3600


def _as_text(value: object) -> object:
    if isinstance(value, str) and re.search("[\\x00\\ud800-\\udfff]", value):
        # The usual message would quote the value, which may be a secret.
        raise ValueError("it holds a NUL or a lone surrogate")
    return str(value).lower() if isinstance(value, int) else value


_Value = Annotated[str, BeforeValidator(_as_text)]


class LeftOut(Exception):
    """The entry is sound, but is not one for Govsite to take over."""


class _Forwarded(BaseModel):
    name: Text


class _Entry(BaseModel):
    """Each client's word for a setting. They add keys of their own, which are ignored unless they restrict."""

    type: Text = Field(default="", validation_alias=AliasChoices("type", "transportType"))
    command: _Value = ""
    args: list[_Value] = []
    env: dict[Text, _Value | None] = Field(default={}, validation_alias=AliasChoices("env", "environment"))
    env_file: _Value = Field(default="", alias="envFile")
    env_vars: list[Text | _Forwarded] = []
    cwd: _Value = ""
    url: _Value = Field(default="", validation_alias=AliasChoices("httpUrl", "url", "serverUrl"))
    headers: dict[Text, _Value] = Field(default={}, validation_alias=AliasChoices("headers", "http_headers"))
    env_http_headers: dict[Text, Text] = {}
    bearer_token_env_var: Text = ""
    disabled: bool = False
    enabled: bool = True


def is_gateway(name: str, entry: Json) -> bool:
    words = list(strings(entry))
    relay = "stdio" in words and any(re.search(r"(^|[/\\])govsite(\.exe|@.*)?$", word) for word in words)
    public = settings.GOVSITE_PUBLIC_URL and f"{settings.GOVSITE_PUBLIC_URL}/mcp" in (w.rstrip("/") for w in words)
    return name == GATEWAY_SERVER or relay or bool(public) or any(map(_OUR_KEY.search, words))


def spec_of(written: Json, project: Path) -> ServerSpec:
    """For an entry of no particular client."""
    return read_entry(written, Source(project=project))[0]


def read_entry(written: Json, source: Source) -> tuple[ServerSpec, list[str]]:
    """The server, and what its owner should know. Raises `LeftOut`, or `Refused` if the entry is malformed."""
    if not isinstance(written, dict):
        raise Refused('An entry is an object with a "command" or a "url".')
    try:
        entry = _Entry.model_validate({key: value for key, value in _flat(written).items() if value is not None})
        if entry.disabled or not entry.enabled:
            raise LeftOut("it is disabled")
        if entry.type.lower() == "ws":
            raise LeftOut("it uses the ws transport; give its Streamable HTTP address with type http")
        signs_in = written.get("authProviderType") not in (None, "dynamic_discovery")
        if signs_in or written.keys() & {"headersHelper", "http_headers_helper"}:
            raise LeftOut("a program of the client's signs in to it; give it a token in headers instead")
        if not (entry.command or entry.url) and source.client in (Client.ZED, Client.OPENCODE):
            raise LeftOut("an extension or another file says how to start it; give its command or url here")
        placeholders = Placeholders(source)
        connection = _program(entry, placeholders) | _address(entry, placeholders)
        spec = ServerSpec.model_validate(connection | _timeouts(_flat(written), source.client, placeholders.notes))
    except Unfilled as reason:
        raise LeftOut(str(reason)) from None
    except ValidationError as error:
        raise Refused("; ".join(map(str, problems_in(error))) + ".") from None
    return spec, list(dict.fromkeys(placeholders.notes))


def _flat(written: JsonObject) -> JsonObject:
    match written.get("command"):
        case [program, *arguments] if "args" not in written:
            return written | {"command": program, "args": arguments}
        case {"path": program, **rest}:
            return written | {str(key): value for key, value in rest.items()} | {"command": program}
    return written


def _program(entry: _Entry, placeholders: Placeholders) -> JsonObject:
    source = placeholders.source
    env = _env_file(source.folder / placeholders.path(entry.env_file, "envFile")) if entry.env_file else {}
    names = [name if isinstance(name, str) else name.name for name in entry.env_vars]
    env |= _references({name: name for name in names}, placeholders.notes)
    env |= {name: placeholders.fill(value, f"env.{name}") for name, value in entry.env.items() if value is not None}
    words = [
        placeholders.fill(word, "args", now=True, own=env)
        if index and source.client is not Client.VSCODE
        else placeholders.path(word, "args" if index else "command", own=env)
        for index, word in enumerate(_words(entry, whole=source.client in (Client.CODEX, Client.OPENCODE)))
    ]
    command, cwd = placed(words, placeholders.path(entry.cwd, "cwd"), source, placeholders.notes)
    return {"command": command, "env": env} | ({"cwd": cwd} if cwd else {})


def _address(entry: _Entry, placeholders: Placeholders) -> JsonObject:
    address, mark, query = entry.url.strip().partition("?")
    headers = {name: placeholders.fill(value, f"headers.{name}") for name, value in entry.headers.items()}
    headers |= _references(entry.env_http_headers, placeholders.notes)
    if entry.bearer_token_env_var:
        headers["Authorization"] = f"Bearer ${{{entry.bearer_token_env_var}}}"
    url = placeholders.fill(address, "url", now=True) + mark + placeholders.fill(query, "url")
    return {"url": url, "headers": headers}


def _references(variables: dict[str, str], notes: list[str]) -> dict[str, str]:
    """Codex passes on those that are set, where the gateway would not start a server that lacks one."""
    notes += [f"{name} is not set, so it is not passed on" for name in variables.values() if not os.environ.get(name)]
    return {key: f"${{{name}}}" for key, name in variables.items() if os.environ.get(name)}


def _timeouts(written: JsonObject, client: Client, notes: list[str]) -> dict[str, str]:
    keys = {
        "timeout": ("timeout", client.ticks_per_second),
        "tool_timeout_sec": ("timeout", 1),
        "startup_timeout_ms": ("start_timeout", 1000),
        "startup_timeout_sec": ("start_timeout", 1),
    }
    found = {}
    for key, (setting, ticks) in keys.items():
        if written.get(key) is None:
            continue
        if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", str(written[key])) or not (number := float(written[key])):
            notes.append(f"its {key} is not imported, as it is not a number above 0")
            continue
        seconds = number / (ticks or (1000 if number >= 1000 else 1))
        found[setting] = format_duration(min(max(seconds, 1), _LONGEST_SECONDS))
        if not ticks or not 1 <= seconds <= _LONGEST_SECONDS:
            notes.append(f"its {key} of {written[key]} is taken as {found[setting]}")
    return found


def _words(entry: _Entry, *, whole: bool) -> list[str]:
    """Cursor also takes a whole command line as the command."""
    command = entry.command.strip()
    if whole or entry.args or shutil.which(command) or "\\" in command:
        return [command, *entry.args] if command else []
    try:
        return shlex.split(command)
    except ValueError:
        raise Refused("command: A quotation mark is not closed.") from None


def _env_file(path: Path) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            values = dotenv_values(stream=stream, interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        raise Refused(f"Cannot read its envFile {path}: {getattr(error, 'strerror', 'it is not UTF-8')}.") from None
    return {name: value for name, value in values.items() if value is not None}
