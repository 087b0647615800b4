"""OpenID Connect's code flow on allauth's client, with the checks that it leaves to its caller."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from requests import RequestException

from gateway.identity.provider_accounts import Identity
from gateway.private_names import decode_id_token, fetch_user_info
from gateway.refusals import Refused

Claims = dict[str, Any]

_ID = "sso"
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint")


class Handshake(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    """One request's part of a login. The provider comes from the settings alone, and no token is kept."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, _ID)
        self.configured = settings.GOVSITE_OIDC
        self.app = SocialApp(
            provider_id=_ID,
            client_id=self.configured["client_id"],
            secret=self.configured["client_secret"],
            settings={"server_url": self.configured["issuer"], "oauth_pkce_enabled": True},
        )

    def begin(self, onward: str) -> HttpResponse:
        nonce = secrets.token_urlsafe()
        response: HttpResponse = self.get_provider().redirect(
            self.request, "login", onward, nonce, scope=self.configured["scopes"], auth_params={"nonce": nonce}
        )
        return response

    def finish(self) -> tuple[Identity, str]:
        """Who has logged in, and where they were going."""
        try:
            state = self.get_provider().unstash_redirect_state(self.request, self.request.GET.get("state", ""))
        except PermissionDenied:
            raise Refused("This login was begun in another browser, is over 10 minutes old, or was used.") from None
        if "error" in self.request.GET or "code" not in self.request.GET:
            raise Refused(f"The provider did not log you in: {self.request.GET.get('error', 'it sent no code')[:100]}.")
        client = self.get_client(self.request, self.app)
        with _failing("The provider gave no ID token. Check GOVSITE_OIDC_CLIENT_ID and GOVSITE_OIDC_CLIENT_SECRET."):
            tokens = self.get_access_token_data(self.request, self.app, client, state["pkce_code_verifier"])
            id_token = tokens["id_token"]
        with _failing("The provider's ID token has expired, or is from another issuer or for another client."):
            claims = decode_id_token(self, self.app, id_token)
        if claims.get("nonce") != state["data"] or claims.get("azp", self.app.client_id) != self.app.client_id:
            raise Refused("The provider's ID token was made for another login.")
        return _identity(self._user_info(tokens["access_token"], claims.get("sub")) | claims), state["next"]

    def get_provider(self) -> OpenIDConnectProvider:
        provider = OpenIDConnectProvider(self.request, self.app)
        provider.get_oauth2_adapter = lambda request: self
        return provider

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return request.build_absolute_uri(settings.GOVSITE_PUBLIC_URL + reverse("sso_callback"))

    @cached_property
    def openid_config(self) -> Claims:
        issuer = self.configured["issuer"]
        with _failing("The provider's discovery document cannot be read. Check GOVSITE_OIDC_ISSUER."):
            # What OpenID Connect Discovery says that a provider means by naming no method.
            config: Claims = {"token_endpoint_auth_methods_supported": ["client_secret_basic"]} | super().openid_config
            named = config["issuer"].rstrip("/")
            endpoints = [config[name] for name in _ENDPOINTS if name in config or name != "userinfo_endpoint"]
            # TLS is what vouches for the ID token. The settings allow an issuer without it only on loopback.
            protected = issuer.startswith("http:") or all(url.startswith("https://") for url in endpoints)
        if named != issuer:
            raise Refused(f"The provider calls itself {named[:200]}, which is not GOVSITE_OIDC_ISSUER.")
        if not protected:
            raise Refused("The provider's discovery document names an endpoint without https.")
        return config

    def _user_info(self, access_token: str, subject: object) -> Claims:
        """Some providers list groups only here."""
        if "userinfo_endpoint" not in self.openid_config:
            return {}
        with _failing("The provider's user info cannot be read."):
            info = fetch_user_info(self, access_token)
            if info["sub"] != subject:
                raise Refused("The provider's user info is about someone else.")
        return info


@contextmanager
def _failing(message: str) -> Iterator[None]:
    """The errors' own texts quote the provider's replies, which can hold tokens."""
    try:
        yield
    except (RequestException, OAuth2Error, LookupError, TypeError, AttributeError, ValueError) as error:
        raise Refused(f"{message} ({type(error).__name__})") from None


def _identity(claims: Claims) -> Identity:
    subject, name, email = (_text(claims.get(claim)) for claim in ("sub", "preferred_username", "email"))
    if claims.get("email_verified") in (False, "false") or not _is_email(email):
        email = ""
    groups = _claim(claims, settings.GOVSITE_OIDC["groups_claim"])
    groups = groups if isinstance(groups, list) else [groups]
    return Identity(subject=subject, names=(name, email, subject), email=email, groups=frozenset(map(_text, groups)))


def _claim(claims: Any, name: str) -> object:
    """By its name, which may itself have dots, or else by a path such as `realm_access.roles`."""
    if not isinstance(claims, dict):
        return None
    outer, dot, inner = name.partition(".")
    return claims.get(name) if name in claims or not dot else _claim(claims.get(outer), inner)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _is_email(text: str) -> bool:
    with suppress(ValidationError):
        User(email=text).clean_fields(exclude=["username", "password"])
        return text.isprintable()
    return False
