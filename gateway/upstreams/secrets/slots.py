"""The places in a server's settings where a secret can stand."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from gateway.policy.written.specs import STORED, ServerSpec
from gateway.upstreams.secrets.sensitivity import is_token, names_secret, secrets_in

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

_URL = re.compile(r"([^/]*//)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?(#.*)?", re.DOTALL)
_ASSIGNMENT = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)


class Slot(NamedTuple):
    """It is known by name and not by position, so that a new argument does not move the secrets after it."""

    field: str
    name: str
    repeat: int = 0

    def __str__(self) -> str:
        return f"{self.field}.{self.name}" + (f"#{self.repeat}" if self.repeat else "")


_Fill = Callable[[str, str, str], str]


def rewrite(spec: ServerSpec, replace: Callable[[Slot, str], str]) -> ServerSpec:
    """The spec with `replace(slot, value)` in every slot that is not empty, or the place of a person's token."""
    seen: Counter[tuple[str, str]] = Counter()

    def fill(field: str, name: str, value: str) -> str:
        if not value or (field in ("env", "headers") and name in spec.token_places):
            return value
        seen[field, name] += 1
        return replace(Slot(field, name, seen[field, name] - 1), value)

    return spec.model_copy(
        update={
            "command": (*spec.command[:1], *_arguments(spec.command[1:], fill)),
            "env": {name: fill("env", name, value) for name, value in spec.env.items()},
            "url": spec.url and _url(spec.url, fill),
            "headers": {name: fill("headers", name, value) for name, value in spec.headers.items()},
            "listing_token": fill("listing_token", "token", spec.listing_token),
        }
    )


def values_in(spec: ServerSpec) -> dict[Slot, str]:
    values: dict[Slot, str] = {}
    rewrite(spec, values.setdefault)
    return values


def _arguments(arguments: tuple[str, ...], fill: _Fill) -> Iterator[str]:
    option = ""
    for argument in arguments:
        if assignment := _ASSIGNMENT.fullmatch(argument):
            name, value = assignment.groups()
        if option and not argument.startswith("--") and names_secret(option) and _is_secret(option, argument):
            yield fill("command", option, argument)
        elif assignment and value != "=" and _is_secret(name, value):
            yield f"{name}={fill('command', name, value)}"
        elif _is_secret("", argument):
            yield fill("command", option or "argument", argument)
        else:
            yield argument
        option = argument if argument.startswith("-") and not assignment and not _is_secret("", argument) else ""


def _is_secret(name: str, value: str) -> bool:
    return _stands_for_secret(value) or bool(secrets_in(name, value))


def _stands_for_secret(value: str) -> bool:
    return value == STORED or any(map(names_secret, VARIABLE.findall(value)))


def _url(url: str, fill: _Fill) -> str:
    parts = _URL.fullmatch(url)
    if parts is None:
        return url
    scheme, userinfo, host, path, query, fragment = parts.groups()
    userinfo = f"{fill('url', 'credentials', userinfo)}@" if userinfo else ""
    path = "/".join(
        fill("url", "path", step) if _stands_for_secret(step) or is_token(unquote(step)) else step
        for step in path.split("/")
    )
    query = "" if query is None else "?" + "&".join(_parameter(parameter, fill) for parameter in query.split("&"))
    return f"{scheme}{userinfo}{host}{path}{query}{fragment or ''}"


def _parameter(parameter: str, fill: _Fill) -> str:
    name, equals, value = parameter.partition("=")
    return f"{name}={fill('url', name, value)}" if equals else fill("url", "query", parameter)
