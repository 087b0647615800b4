"""Settings of notifications. These addresses hold secrets, so no error quotes one."""

import base64
import ipaddress
import json
from contextlib import suppress
from email.utils import parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from govsite import environment

_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _smtp(value: str) -> dict[str, Any]:
    """The options of Django's SMTP backend, and whether mail crosses a network unencrypted."""
    if not value:
        return {}
    with suppress(ValueError):
        url = urlsplit(value)
        if url.scheme in _SMTP_PORTS and url.hostname and not (url.path.strip("/") or url.query or url.fragment):
            exposed = url.scheme == "smtp" and not _is_loopback(url.hostname)
            if exposed and url.password:
                raise ImproperlyConfigured(
                    "GOVSITE_EMAIL_URL would send its password unencrypted. Start it with smtp+starttls:// or smtps://."
                )
            if bool(url.username) == bool(url.password):
                options = {
                    "host": url.hostname,
                    "port": url.port or _SMTP_PORTS[url.scheme],
                    "username": unquote(url.username or ""),
                    "password": unquote(url.password or ""),
                    "use_tls": url.scheme == "smtp+starttls",
                    "use_ssl": url.scheme == "smtps",
                }
                return {"options": options, "exposed": exposed}
    raise ImproperlyConfigured(
        "GOVSITE_EMAIL_URL must be like smtp+starttls://USER:PASSWORD@HOST:587, or start with smtps:// or smtp://. "
        "Percent-encode any of @ / ? # [ ] in the user and the password."
    )


def _sender(value: str) -> str:
    name, _, domain = parseaddr(value)[1].rpartition("@")
    if value and not (name and domain and value.isprintable()):
        raise ImproperlyConfigured("GOVSITE_EMAIL_FROM must be one address, such as Govsite <govsite@example.com>.")
    return value


def _webhook(value: str) -> dict[str, Any]:
    if not value:
        return {}
    with suppress(ValueError):
        url = urlsplit(value)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and value.isprintable():
            keys = [_signing_key(secret) for secret in environment.items("GOVSITE_WEBHOOK_SECRET") or [""]]
            return {"url": value, "keys": keys, "exposed": url.scheme == "http" and not _is_loopback(url.hostname)}
    raise ImproperlyConfigured("GOVSITE_WEBHOOK_URL must be an http:// or https:// address.")


def _signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        if secret.startswith("whsec_") and 24 <= len(key) <= 64:
            return key
    raise ImproperlyConfigured(
        "GOVSITE_WEBHOOK_SECRET must be whsec_ and 24 to 64 random bytes in base64: the webhook is always signed. "
        "Make one with: echo whsec_$(openssl rand -base64 32)"
    )


def _chat_groups(value: str) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        groups = json.loads(value or "{}")
        if isinstance(groups, dict) and all(
            0 < len(group) <= 150 and group.isprintable() and isinstance(url, str) and "://" in url
            for group, url in groups.items()
        ):
            return groups
    raise ImproperlyConfigured(
        'GOVSITE_CHAT_GROUPS must be a JSON object of groups and apprise URLs, such as {"editors": "slack://..."}.'
    )


GOVSITE_EMAIL = _smtp(environment.text("GOVSITE_EMAIL_URL"))
GOVSITE_EMAIL_FROM = _sender(environment.text("GOVSITE_EMAIL_FROM"))
GOVSITE_WEBHOOK = _webhook(environment.text("GOVSITE_WEBHOOK_URL"))
GOVSITE_CHAT_URL = environment.text("GOVSITE_CHAT_URL")
GOVSITE_CHAT_GROUPS = _chat_groups(environment.text("GOVSITE_CHAT_GROUPS"))
