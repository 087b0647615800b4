"""How to ask a provider for a refresh token. Many give none unasked, and the sign-in then lapses within hours."""

import httpx2

# OpenID Connect's name first.
_SCOPES = ("offline_access", "offline.access", "offline", "refresh_token")
# Google needs both, or only an account's first sign-in gets a refresh token, and OpenID Connect needs the second. No
# metadata says so, and a provider must ignore what it does not know (RFC 6749, 3.1), so all are asked this way.
_USUAL = {"access_type": "offline", "prompt": "consent"}
_BY_HOST = {
    "www.dropbox.com": {"token_access_type": "offline"},
    # The scope is enough, and a prompt stops everyone whose organisation consents for them.
    "login.microsoftonline.com": {},
}


def with_offline_scope(scope: str, supported: list[str]) -> str:
    """Only a scope that is listed is added, since a provider refuses one that it does not know."""
    scopes = scope.split()
    if scopes and not any(name in scopes for name in _SCOPES):
        scopes += [name for name in _SCOPES if name in supported][:1]
    return " ".join(scopes)


def offline_parameters(authorization_endpoint: str) -> dict[str, str]:
    url = httpx2.URL(authorization_endpoint)
    return {name: value for name, value in _BY_HOST.get(url.host, _USUAL).items() if name not in url.params}
