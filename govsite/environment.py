"""Settings that come from environment variables. A value that cannot be read stops the program."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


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
    value = text(name).rstrip("/").lower()
    url = urlsplit(value)
    if value and (url.scheme not in ("http", "https") or not url.hostname or url.path or url.query or url.username):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to an address such as https://govsite.example.com.")
    return value.removesuffix(":443" if url.scheme == "https" else ":80")
