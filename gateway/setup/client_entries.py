"""One entry of a client's config, as the settings of a server."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from django.conf import settings
from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from gateway.identity.keys import AGENT_KEY_PREFIX, RUN_KEY_PREFIX
from gateway.policy.problems import problems_in
from gateway.policy.values import Json, strings
from gateway.policy.written.fields import Text
from gateway.policy.written.specs import GATEWAY_SERVER, ServerSpec
from gateway.refusals import Refused
from gateway.upstreams.secrets.sensitivity import names_secret

_PLACEHOLDER = re.compile(r"\$\{(?:(env|input):)?([\w./-]+)(?::-([^}]*))?\}")
_OUR_KEY = re.compile(rf"\b({AGENT_KEY_PREFIX}|{RUN_KEY_PREFIX})[0-9a-f]{{64}}\b|\bGOVSITE_(KEY|URL)\b")


def _as_text(value: object) -> object:
    if isinstance(value, str) and re.search("[\\x00\\ud800-\\udfff]", value):
        # The usual message would quote the value, which may be a secret.
        raise ValueError("it holds a NUL or a lone surrogate")
    return str(value).lower() if isinstance(value, bool) else value


_Value = Annotated[str, BeforeValidator(_as_text)]


class LeftOut(Exception):
    """The entry is sound, but is not one for Govsite to take over."""


class _Entry(BaseModel):
    """Clients add keys of their own, which are ignored."""

    type: Text = Field(default="", validation_alias=AliasChoices("type", "transportType"))
    command: _Value = ""
    args: list[_Value] = []
    env: dict[Text, _Value | None] = {}
    env_file: Text = Field(default="", alias="envFile")
    cwd: Text = ""
    url: _Value = Field(default="", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[Text, _Value] = {}
    disabled: bool = False


def is_gateway(name: str, entry: Json) -> bool:
    words = list(strings(entry))
    relay = "stdio" in words and any(re.search(r"(^|[/\\])govsite(\.exe|@.*)?$", word) for word in words)
    public = settings.GOVSITE_PUBLIC_URL and f"{settings.GOVSITE_PUBLIC_URL}/mcp" in (w.rstrip("/") for w in words)
    return name == GATEWAY_SERVER or relay or bool(public) or any(map(_OUR_KEY.search, words))


def spec_of(written: Json, project: Path) -> ServerSpec:
    """Raises `LeftOut`, or `Refused` if the entry is malformed."""
    if not isinstance(written, dict):
        raise Refused('An entry is an object with a "command" or a "url".')
    try:
        entry = _Entry.model_validate({key: value for key, value in written.items() if value is not None})
        if entry.disabled:
            raise LeftOut("it is disabled")
        if entry.type.lower() in ("sse", "ws"):
            raise LeftOut(f"it uses the {entry.type} transport; give its Streamable HTTP address with type http")
        if "headersHelper" in written:
            raise LeftOut("a program of the client's signs in to it; give it a token in headers instead")
        return _translated(entry, project)
    except ValidationError as error:
        raise Refused("; ".join(map(str, problems_in(error))) + ".") from None


def _translated(entry: _Entry, project: Path) -> ServerSpec:
    if entry.cwd:
        raise LeftOut("Govsite cannot start a server in another folder; write its paths in full and remove cwd")
    env = _env_file(project / _filled(entry.env_file, project, now=True)) if entry.env_file else {}
    env |= {name: _filled(value, project) for name, value in entry.env.items() if value is not None}
    words = [_filled(word, project, now=True, own=env) for word in _words(entry)]
    address, mark, query = entry.url.strip().partition("?")
    return ServerSpec(
        command=tuple(_anchored(word, project) for word in words),
        env=env,
        url=_filled(address, project, now=True) + mark + _filled(query, project),
        headers={name: _filled(value, project) for name, value in entry.headers.items()},
    )


def _words(entry: _Entry) -> list[str]:
    """Cursor also takes a whole command line as the command."""
    command = entry.command.strip()
    if entry.args or shutil.which(command) or "\\" in command:
        return [command, *entry.args] if command else []
    try:
        return shlex.split(command)
    except ValueError:
        raise Refused("command: A quotation mark is not closed.") from None


def _filled(text: str, project: Path, *, now: bool = False, own: Mapping[str, str] | None = None) -> str:
    """The clients' placeholders, as their values or as `${NAME}`. The gateway reads that only where a secret can be."""
    known = {
        "workspaceFolder": str(project),
        "workspaceFolderBasename": project.name,
        "CLAUDE_PROJECT_DIR": str(project),
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def fill(match: re.Match[str]) -> str:
        source, name, default = match.groups()
        if name in known:
            return known[name]
        if source == "input":
            name = re.sub(r"\W", "_", name).upper()
        if name.upper().startswith("GOVSITE_"):
            raise Refused(f"${{{name}}} is one of the gateway's own settings, which no server is given.")
        if default is not None and not os.environ.get(name):
            return default
        if not now or names_secret(name) or name in (own or {}):
            return f"${{{name}}}"
        if name not in os.environ:
            raise Refused(f"It uses {match[0]}. Set {name} and try again, or write the value in its place.")
        return os.environ[name]

    return _PLACEHOLDER.sub(fill, text)


def _anchored(word: str, project: Path) -> str:
    """A relative path in full, since the gateway may be started in any folder. A bare word may be a subcommand."""
    option, equals, path = word.partition("=") if word.startswith("-") else ("", "", word)
    if path in (".", "..") or path.startswith(("./", "../")) or _is_file(path, project):
        return f"{option}{equals}{os.path.normpath(project / path)}"
    return word


def _is_file(path: str, project: Path) -> bool:
    # Path.exists raises on an argument that is too long to be a path.
    exists = os.path.exists if "/" in path else os.path.isfile
    return not Path(path).is_absolute() and ("/" in path or "." in path) and exists(project / path)


def _env_file(path: Path) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            values = dotenv_values(stream=stream, interpolate=False)
    except (OSError, UnicodeDecodeError) as error:
        raise Refused(f"Cannot read its envFile {path}: {getattr(error, 'strerror', 'it is not UTF-8')}.") from None
    return {name: value for name, value in values.items() if value is not None}
