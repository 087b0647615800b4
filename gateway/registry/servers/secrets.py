"""Takes the secrets out of a server's settings, and puts them back for a connection."""

import os
import re
from contextlib import suppress
from typing import TypedDict
from urllib.parse import quote

from gateway.models import Server
from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.written.specs import STORED, ServerSpec
from gateway.refusals import Refused
from gateway.registry.servers.data_folder import folder_fault
from gateway.registry.servers.grants import GRANT
from gateway.upstreams.secrets.ordinary_words import ordinary_passwords
from gateway.upstreams.secrets.sensitivity import secrets_in
from gateway.upstreams.secrets.slots import VARIABLE, Slot, rewrite, values_in

# Such a value holds no secret itself, so it stays readable.
_REFERENCE = re.compile(rf"(\w+ )?{VARIABLE.pattern}")


class Secret(TypedDict):
    value: str
    # Only what was written on the host may read the gateway's environment.
    expand: bool


def split_secrets(spec: ServerSpec, *, previous: Server | None, from_host: bool) -> tuple[ServerSpec, str]:
    """The spec with `<stored>` in place of each secret, and the text for `Server.secrets`.

    The text is the previous one if no secret has changed. The places of problems start inside the server.
    """
    problems = [Problem(("command",), fault)] if (fault := _command_fault(spec, previous, from_host)) else []
    before = _readable_part(previous)
    stored: dict[str, Secret] = {}
    if previous and previous.secrets and (not from_host or STORED in values_in(spec).values()):
        stored = unseal(previous.secrets)
    kept = _lasting_grant(spec, before, previous)
    if _moved(spec, before, stored):
        if not from_host:
            spec = _without_inherited_headers(spec, before)
        before, stored = ServerSpec.model_construct(), {}
    inherited = values_in(before)

    def take(slot: Slot, value: str) -> str:
        place = (slot.field, slot.name)
        if from_host and (fault := _reference_fault(value)):
            problems.append(Problem(place, fault))
        if _REFERENCE.fullmatch(value) and (from_host or inherited.get(slot) == value):
            return value
        if value != STORED:
            kept[str(slot)] = Secret(value=value, expand=from_host and bool(VARIABLE.search(value)))
        elif str(slot) in stored:
            kept[str(slot)] = stored[str(slot)]
        else:
            problems.append(Problem(place, _nothing_stored(from_host=from_host)))
        return STORED

    marked = rewrite(spec, take)
    if problems:
        raise PolicyError(problems)
    return marked, _sealed(kept, previous)


def without_secrets(spec: ServerSpec) -> ServerSpec:
    return rewrite(spec, lambda _, value: value if _REFERENCE.fullmatch(value) else STORED)


def reveal(name: str, spec: ServerSpec, sealed: str) -> tuple[ServerSpec, list[tuple[str, str]]]:
    """The spec as a connection needs it, and the name and value of everything that was filled in."""
    stored: dict[str, Secret] = unseal(sealed) if sealed else {}
    filled: list[tuple[str, str]] = []

    def read(slot: Slot, variable: str, template: str) -> str:
        if slot.field == "command" and variable in spec.env and not _REFERENCE.fullmatch(template):
            # Such a server, as mcp-remote does, fills it in itself, which keeps it out of the process list.
            return f"${{{variable}}}"
        if fault := _reference_fault(f"${{{variable}}}"):
            raise Refused(f"Server {name}, {slot}: {fault}")
        if not (value := os.environ.get(variable)):
            raise Refused(f"Server {name} needs ${{{variable}}} for {slot}. Set {variable} where the gateway runs.")
        filled.append((variable, value))
        return quote(value, safe=":") if slot.field == "url" else value

    def fill(slot: Slot, value: str) -> str:
        expand = bool(_REFERENCE.fullmatch(value))
        if value == STORED:
            if str(slot) not in stored:
                raise Refused(f"Server {name}, {slot}: {_nothing_stored(from_host=True)}")
            value, expand = stored[str(slot)]["value"], stored[str(slot)]["expand"]
        if expand:
            value = VARIABLE.sub(lambda match: read(slot, match[1], match.string), value)
        filled.append((slot.name, value))
        return value

    return rewrite(spec, fill), filled


def ordinary_password_warnings(name: str, spec: ServerSpec) -> list[str]:
    """For a spec that still has its secrets."""
    settings = {
        slot: (slot.name, VARIABLE.sub(lambda match: os.environ.get(match[1], ""), value))
        for slot, value in values_in(spec).items()
    }
    words = ordinary_passwords([("", spec.url), *settings.values()])
    return [
        f"Server {name} has an ordinary word as the password in {slot}. Results keep that word, and hide only the "
        "setting that holds it. Give it a generated password."
        for slot, setting in settings.items()
        if words & secrets_in(*setting)
    ]


def _command_fault(spec: ServerSpec, previous: Server | None, from_host: bool) -> str | None:
    if from_host:
        return folder_fault(spec.command, spec.cwd) if spec.active else None
    before = _readable_part(previous)
    if any(getattr(spec, key) != getattr(before, key) for key in ("command", "cwd", "env", "pinned_files")):
        return "A server's command, cwd, env and pinned_files change only on the host, with `govsite policy apply`."
    return None


def _readable_part(server: Server | None) -> ServerSpec:
    if server is None:
        return ServerSpec.model_construct()
    return ServerSpec.model_construct(
        command=tuple(server.command),
        cwd=server.cwd,
        env=server.env,
        pinned_files=server.pinned_files,
        url=server.url,
        headers=server.headers,
        credentials="person" if server.credentials else None,
        listing_token=server.listing_token,
    )


def _moved(spec: ServerSpec, before: ServerSpec, stored: dict[str, Secret]) -> bool:
    """Whether the URL has changed, in its hidden parts too: a query can also say where a request goes."""

    def unhide(slot: Slot, value: str) -> str:
        return stored[str(slot)]["value"] if value == STORED and str(slot) in stored else value

    return rewrite(spec, unhide).url != rewrite(before, unhide).url


def _lasting_grant(spec: ServerSpec, before: ServerSpec, previous: Server | None) -> dict[str, Secret]:
    """No file or form mentions a server's OAuth grant, which lasts for as long as its URL does."""
    with suppress(SealError):
        stored: dict[str, Secret] = unseal(previous.secrets) if previous and previous.secrets else {}
        if GRANT in stored and not _moved(spec, before, stored):
            return {GRANT: stored[GRANT]}
    return {}


def _without_inherited_headers(spec: ServerSpec, before: ServerSpec) -> ServerSpec:
    headers = {name: value for name, value in spec.headers.items() if before.headers.get(name) != value}
    return spec.model_copy(update={"headers": headers})


def _reference_fault(value: str) -> str | None:
    for variable in VARIABLE.findall(value):
        if variable.upper().startswith("GOVSITE_"):
            return f"${{{variable}}} is one of the gateway's own settings, which no server is given."
    return None


def _nothing_stored(*, from_host: bool) -> str:
    remedy = "Write the value itself, or ${NAME} to read it from the environment." if from_host else "Type the value."
    return f"{STORED} stands for a stored secret, but none is stored here, or the URL has changed. {remedy}"


def _sealed(secrets: dict[str, Secret], previous: Server | None) -> str:
    """Sealing gives a new text each time, which would count as a change of policy."""
    if previous and previous.secrets:
        with suppress(SealError):
            if unseal(previous.secrets) == secrets:
                return previous.secrets
    return seal(secrets) if secrets else ""
