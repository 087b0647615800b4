"""Settings that come from environment variables. A value that cannot be read stops the program."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def items(name: str) -> list[str]:
    """Values set apart by commas or spaces."""
    return text(name).replace(",", " ").split()


def number(name: str, default: int, *, most: int = 2**31) -> int:
    value = text(name) or str(default)
    if not (value.isascii() and value.isdigit() and 1 <= int(value) <= most):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number from 1 to {most}.")
    return int(value)


def origin(name: str) -> str:
    """A scheme and a host, or empty."""
    if not (value := text(name).rstrip("/").lower()):
        return ""
    with suppress(ValueError):
        url = urlsplit(value)
        bare = value == f"{url.scheme}://{url.netloc}" and "@" not in value and url.port != 0
        if bare and url.scheme in ("http", "https") and split_domain_port(url.netloc)[0]:
            return value.removesuffix(":443" if url.scheme == "https" else ":80")
    # The value is not quoted, since an address can hold a password.
    raise ImproperlyConfigured(f"{name} must be a scheme and a host alone, such as https://govsite.example.com.")


def postgresql(name: str) -> dict[str, Any]:
    """Django's settings for a PostgreSQL URL, or none if it is unset."""
    if not (value := text(name)):
        return {}
    with suppress(ValueError):
        url = urlsplit(value)
        # An @ further on means that a password was cut at a / ? or #, and errors would quote its parts as the host.
        if url.scheme in ("postgres", "postgresql") and "@" not in url.path + url.fragment + url.query:
            database: dict[str, Any] = dict(dj_database_url.parse(value))
            if database["NAME"]:
                return database
    raise ImproperlyConfigured(
        f"{name} must name a PostgreSQL database, as in postgres://USER:PASSWORD@HOST:5432/NAME, with any "
        "of @ / ? # [ ] in the password percent-encoded. Unset it to use SQLite."
    )
