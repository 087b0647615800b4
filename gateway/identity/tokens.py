"""OAuth access tokens, as the gateway checks them. A token grants nothing but the consent that it names."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings

from gateway.models.prepared import Select

# The prefixes let secret scanners find them.
ACCESS_PREFIX = "gso_"
REFRESH_PREFIX = "gsf_"
CODE_PREFIX = "gsc_"


@dataclass(frozen=True, slots=True)
class Token:
    digest: str
    audiences: tuple[str, ...]
    expires_at: datetime


def new_token(prefix: str, key_id: str) -> str:
    """The stored digest covers the key's id, so a token cannot be moved to another consent."""
    return f"{prefix}{key_id}.{secrets.token_hex(32)}"


def key_named_by(secret: str) -> str:
    """Only a claim, until the secret's digest has been found."""
    return secret.partition("_")[2].partition(".")[0]


def public_address(scheme: str, host: str) -> str:
    """`host` is a Host header that has been checked against ALLOWED_HOSTS."""
    return settings.GOVSITE_PUBLIC_URL or f"{scheme}://{host.lower()}"


def audience_at(address: str) -> str:
    return f"{address}/mcp"


def stored_token(digest: str) -> Token | None:
    """None for one that is unknown, revoked or replaced by a refresh."""
    return next((Token(digest, tuple(row.resource or ()), row.expires) for row in _select()(digest)), None)


@cache
def _select() -> Select[Any]:
    """Not made on import, since the evals' sandbox does without the toolkit and its migrations."""
    model = apps.get_model("oauth2_provider", "AccessToken")
    return Select(model, "token_checksum = %s AND user_id IN (SELECT id FROM auth_user WHERE is_active)")
