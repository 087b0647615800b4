"""The gateway as a provider's client: registering, and getting, refreshing and revoking tokens."""

import base64
import hashlib
import re
import time
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx2
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull, OAuthToken

from gateway.upstreams.oauth.asking import Answer, OAuthFault, ask
from gateway.upstreams.oauth.provider import Provider, is_loopback

# In order of preference: a secret that comes from registration may expire, and PKCE needs none.
PUBLIC, BASIC, POST = AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
# Some providers need `client_id` in the body beside Basic, some refuse it there, and some list a method that they lack.
# No metadata tells them apart, so a secret is sent in each way until one is taken.
_BASIC_ALONE = "client_secret_basic_alone"
_SECRET_METHODS = (BASIC, _BASIC_ALONE, POST)
RENEW_EARLY_SECONDS = 60
_LONGEST_LIFE_SECONDS = 10 * 365 * 86400
_LONGEST_QUOTE = 300

_HEADER_SAFE = re.compile(r"[!-~]+")
# The codes of RFC 6749 and RFC 8707 that no retry will change. Only these are quoted: other text could hold a token.
_ABOUT_THE_CLIENT = ("invalid_request", "invalid_client", "unauthorized_client")
_FINAL = (*_ABOUT_THE_CLIENT, "invalid_grant", "invalid_scope", "invalid_target", "unsupported_grant_type")


class Denied(OAuthFault):
    """The provider has refused for good."""


@dataclass(frozen=True, slots=True)
class Tokens:
    access: str = field(repr=False)
    refresh: str = field(repr=False)
    scope: str
    renew_at: float
    expires_at: float
    # How the client authenticated for them, which is the way to try first next time.
    method: str = ""
    # For a person's own: a digest of whose they are, and of the server's address.
    owner: str = ""

    @property
    def lasting(self) -> bool:
        return bool(self.refresh) or self.expires_at - time.time() > _LONGEST_LIFE_SECONDS / 2


@dataclass(frozen=True, slots=True)
class Credentials:
    id: str
    secret: str = field(repr=False)
    method: str


@dataclass(frozen=True, slots=True)
class Client:
    """Its addresses are fixed when an admin connects, so that no later metadata can divert the refresh token."""

    id: str
    secret: str = field(repr=False)
    method: str
    resource: str
    token_endpoint: str
    revocation_endpoint: str

    def redeem(self, code: str, verifier: str, redirect_uri: str) -> Tokens:
        return self._tokens(
            "authorization_code", self.method, code=code, code_verifier=verifier, redirect_uri=redirect_uri
        )

    def refresh(self, tokens: Tokens) -> Tokens:
        return self._tokens("refresh_token", tokens.method, refresh_token=tokens.refresh)

    def revoke(self, tokens: Tokens) -> bool:
        """Whether the provider says that they no longer work (RFC 7009)."""
        if not self.revocation_endpoint:
            return False
        kinds = {"refresh_token": tokens.refresh, "access_token": tokens.access}
        forms = [{"token": token, "token_type_hint": kind} for kind, token in kinds.items() if token]
        answers = [self._post(self.revocation_endpoint, form, tokens.method)[0] for form in forms]
        return answers[0].response.is_success

    def _tokens(self, grant_type: str, method: str, **form: str) -> Tokens:
        asked_at = time.time()
        form |= {"grant_type": grant_type, "resource": self.resource}
        (response, body), method = self._post(self.token_endpoint, form, method)
        if body.get("error") in _FINAL and not response.is_server_error:
            raise Denied(f"The provider answered {body['error']}")
        if not response.is_success:
            raise OAuthFault(f"The provider answered HTTP {response.status_code}")
        try:
            issued = OAuthToken.model_validate(body)
        except ValueError:
            raise OAuthFault("The provider's answer holds no bearer token") from None
        if not _HEADER_SAFE.fullmatch(issued.access_token):
            raise OAuthFault("The provider's token cannot be sent in a header")
        life = min(max(issued.expires_in or 0, 0) or _LONGEST_LIFE_SECONDS, _LONGEST_LIFE_SECONDS)
        # A provider that does not rotate refresh tokens sends none back.
        refresh = issued.refresh_token or form.get("refresh_token", "")
        early = min(RENEW_EARLY_SECONDS, life / 2) if refresh else 0
        return Tokens(
            issued.access_token, refresh, issued.scope or "", asked_at + life - early, asked_at + life, method
        )

    def _post(self, url: str, form: dict[str, str], first: str) -> tuple[Answer, str]:
        """The answer, and the method that got it. If every method is refused, those of the first."""
        methods = (PUBLIC,) if self.method == PUBLIC else (first or self.method, *_SECRET_METHODS)
        refusals = []
        for method in dict.fromkeys(methods):
            if not _refuses_client(answer := self._post_by(method, url, form)):
                return answer, method
            refusals.append((answer, method))
        return refusals[0]

    def _post_by(self, method: str, url: str, form: dict[str, str]) -> Answer:
        if method != _BASIC_ALONE:
            form = form | {"client_id": self.id}
        if method == POST:
            form = form | {"client_secret": self.secret}
        pair = base64.b64encode(f"{quote(self.id, safe='')}:{quote(self.secret, safe='')}".encode()).decode()
        headers = {"Authorization": f"Basic {pair}"} if method in (BASIC, _BASIC_ALONE) else {}
        return ask("POST", url, data=form, headers=headers)


def _refuses_client(answer: Answer) -> bool:
    """Only then is the code or refresh token sure to be unspent. To send a spent one again could end the grant."""
    error, status = answer.body.get("error"), answer.response.status_code
    return status < 500 and (error in _ABOUT_THE_CLIENT if error in _FINAL else status in (400, 401, 403, 422))


def client_of(provider: Provider, credentials: Credentials) -> Client:
    metadata = provider.metadata
    endpoints = str(metadata.token_endpoint), str(metadata.revocation_endpoint or "")
    return Client(credentials.id, credentials.secret, credentials.method, provider.resource, *endpoints)


def register(provider: Provider, redirect_uri: str, scope: str) -> Credentials:
    """Dynamic registration (RFC 7591)."""
    if provider.metadata.registration_endpoint is None:
        raise OAuthFault(f"{provider.issuer} does not let clients register themselves. Give a client ID")
    method = next((method for method in AUTH_METHODS if method in provider.auth_methods), PUBLIC)
    wanted = {
        "client_name": "Govsite",
        "application_type": "native" if is_loopback(redirect_uri) else "web",
        "redirect_uris": [redirect_uri],
        "grant_types": DEFAULT_GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    } | ({"scope": scope} if scope else {})
    response, body = ask("POST", str(provider.metadata.registration_endpoint), json=wanted)
    if not response.is_success:
        reason = complaint(body.get("error"), body.get("error_description")) or f"HTTP {response.status_code}"
        raise OAuthFault(f"{provider.issuer} did not register the gateway ({reason}). Give a client ID")
    try:
        given = OAuthClientInformationFull.model_validate(body)
    except ValueError:
        raise OAuthFault(f"{provider.issuer} answered the registration with no usable client") from None
    if not given.client_secret:
        return Credentials(given.client_id, "", PUBLIC)
    method = given.token_endpoint_auth_method or (BASIC if method == PUBLIC else method)
    if method not in AUTH_METHODS:
        raise OAuthFault(f"{provider.issuer} wants a way of authenticating that the gateway lacks. Give a client ID")
    return Credentials(given.client_id, given.client_secret, method)


def authorization_url(provider: Provider, client: Client, *, verifier: str, **parameters: str) -> str:
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = {name: value for name, value in parameters.items() if value} | {
        "response_type": "code",
        "client_id": client.id,
        "resource": client.resource,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    return str(httpx2.URL(str(provider.metadata.authorization_endpoint)).copy_merge_params(query))


def complaint(error: object, description: object) -> str:
    """A provider's own words, for a step at which it has issued no token yet."""
    return ": ".join(str(part) for part in (error, description) if part)[:_LONGEST_QUOTE]
