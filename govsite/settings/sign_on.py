"""Settings of single sign-on and second factors."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from gateway.policy.visible import visible
from govsite import environment

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _provider() -> dict[str, Any]:
    """The provider and what its groups stand for. It is empty if single sign-on is off."""
    needed = {
        "issuer": environment.text("GOVSITE_OIDC_ISSUER"),
        "client_id": environment.text("GOVSITE_OIDC_CLIENT_ID"),
        "client_secret": environment.text("GOVSITE_OIDC_CLIENT_SECRET"),
    }
    groups = _groups(environment.text("GOVSITE_OIDC_GROUPS"))
    roles = {"auditor": environment.text("GOVSITE_OIDC_AUDITORS"), "admin": environment.text("GOVSITE_OIDC_ADMINS")}
    roles = {role: group for role, group in roles.items() if group}
    if not (any(needed.values()) or groups or roles):
        return {}
    if missing := [f"GOVSITE_OIDC_{name.upper()}" for name, value in needed.items() if not value]:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    if not (groups or roles):
        raise ImproperlyConfigured(
            "Single sign-on would let nobody in. Set GOVSITE_OIDC_GROUPS, GOVSITE_OIDC_AUDITORS or GOVSITE_OIDC_ADMINS."
        )
    return needed | {
        "issuer": _issuer(needed["issuer"]),
        "groups": groups,
        "roles": roles,
        "groups_claim": environment.text("GOVSITE_OIDC_GROUPS_CLAIM") or "groups",
        "scopes": ["openid", "profile", "email", *environment.items("GOVSITE_OIDC_SCOPES")],
    }


def _issuer(value: str) -> str:
    with suppress(ValueError):
        url = urlsplit(value)
        protected = url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
        plain = value.isprintable() and not any(part in value for part in (" ", "@", "?", "#", "/.well-known/"))
        if protected and plain and url.hostname and url.port != 0 and len(value) <= 200:
            return value.rstrip("/")
    raise ImproperlyConfigured(
        "GOVSITE_OIDC_ISSUER must be the provider's issuer, such as https://login.example.com/realms/staff, "
        "without /.well-known/. Only localhost may use http."
    )


def _groups(value: str) -> dict[str, list[str]]:
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(value or "{}"), dict):
            groups = {theirs: ours if isinstance(ours, list) else [ours] for theirs, ours in given.items()}
            if all(theirs and ours and all(map(_is_group_name, ours)) for theirs, ours in groups.items()):
                return groups
    raise ImproperlyConfigured(
        "GOVSITE_OIDC_GROUPS must be a JSON object from the provider's groups to Govsite's, "
        'such as {"platform": "approvers", "finance": ["payers", "editors"]}.'
    )


def _is_group_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 150 and visible(name).strip() == name


def _is_required(value: str) -> bool:
    if value not in ("", "optional", "required"):
        raise ImproperlyConfigured(f"GOVSITE_TOTP is {value!r}. Set it to optional or required.")
    return value == "required"


GOVSITE_OIDC = _provider()
GOVSITE_OIDC_SESSION_HOURS = environment.number("GOVSITE_OIDC_SESSION_HOURS", 8, most=336)
GOVSITE_OIDC_LAPSE_DAYS = environment.number("GOVSITE_OIDC_LAPSE_DAYS", 30, most=365)
GOVSITE_TOTP_REQUIRED = _is_required(environment.text("GOVSITE_TOTP"))

ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_REAUTHENTICATION_METHODS = ["password"]
# allauth counts in each process's memory. axes and `runtime.second_factors` count in the database.
ACCOUNT_RATE_LIMITS = False
MFA_ADAPTER = "gateway.signon.adapter.Adapter"
MFA_FORMS = {"authenticate": "gateway.signon.forms.CodeForm", "activate_totp": "gateway.signon.forms.EnrolForm"}
MFA_TOTP_ISSUER = "Govsite"
MFA_TOTP_TOLERANCE = 1
MFA_RECOVERY_CODE_DIGITS = 12
MFA_RECOVERY_CODES_SHOW_ONCE = True
