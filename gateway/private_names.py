"""The only module that may use another library's private names.

Each has a test of what Govsite relies on, and its library has an upper bound in pyproject.toml. The imports are late,
so that a login does not load the SDK, and a connection to a server needs no Django.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from django.http import HttpRequest
    from mcp import ClientSession


async def negotiate_revision(session: "ClientSession") -> None:
    """Probe for a modern revision, or else shake hands. The SDK's public `Client` cannot be given a dispatcher."""
    from mcp.client._probe import negotiate_auto

    await negotiate_auto(session)


def decode_id_token(adapter: Any, app: Any, id_token: str) -> dict[str, Any]:
    """Its claims, if its issuer, audience and expiry are right."""
    claims: dict[str, Any] = adapter._decode_id_token(app, id_token)
    return claims


def fetch_user_info(adapter: Any, access_token: str) -> dict[str, Any]:
    claims: dict[str, Any] = adapter._fetch_user_info(access_token)
    return claims


def clear_totp_secret(request: "HttpRequest") -> None:
    """Take the secret that allauth has offered out of the session."""
    from allauth.mfa.totp.internal import auth

    auth.clear_totp_secret(request)


def reauthenticate_by_password(request: "HttpRequest") -> None:
    """Tell allauth that this session has just given its password."""
    from allauth.account.internal.flows import reauthentication

    reauthentication.reauthenticate_by_password(request)
