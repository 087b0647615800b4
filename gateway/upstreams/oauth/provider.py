"""Finds out who issues a server's tokens (RFC 9728, RFC 8414). The server chooses every address, so each is checked."""

import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import httpx2
from mcp.client.auth import utils as sdk
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed
from pydantic import BaseModel

from gateway.upstreams.oauth.asking import OAuthFault, ask
from gateway.upstreams.oauth.offline import with_offline_scope
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target

M = TypeVar("M", bound=BaseModel)

_PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "registration_endpoint", "revocation_endpoint")


@dataclass(frozen=True, slots=True)
class Provider:
    metadata: OAuthMetadata
    # The audience to ask for (RFC 8707), and the scopes that the server suggests.
    resource: str
    scope: str

    @property
    def issuer(self) -> str:
        return str(self.metadata.issuer)

    @property
    def auth_methods(self) -> list[str]:
        return self.metadata.token_endpoint_auth_methods_supported or ["client_secret_basic"]


def find_provider(target: Target) -> Provider:
    try:
        return _find(target)
    except httpx2.InvalidURL:
        raise OAuthFault("Its URL, or one in its OAuth metadata, is malformed") from None


def is_loopback(url: str) -> bool:
    host = httpx2.URL(url).host.rstrip(".")
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"


def _find(target: Target) -> Provider:
    address = httpx2.URL(target.url).copy_with(userinfo=b"", query=None, fragment=None)
    server = str(address)
    _check_address(server, server)
    headers = {name: value for name, value in target.headers.items() if name.lower() != "authorization"}
    headers["Accept"] = "application/json, text/event-stream"
    challenge = ask("POST", target.url, headers=headers, json=_PING).response
    if challenge.status_code in (404, 405):
        # One that speaks only HTTP+SSE challenges the request for its stream.
        challenge = ask("GET", target.url, headers=headers).response
    named = sdk.extract_resource_metadata_from_www_auth(challenge)
    if named:
        _check_address(named, server)
    described = _first(ProtectedResourceMetadata, sdk.build_protected_resource_metadata_discovery_urls(named, server))

    # A server of revision 2025-03-26 describes nothing, and is its own provider.
    resource = str(described.resource) if described else server
    issuer = str(described.authorization_servers[0]) if described else f"{address.scheme}://{address.netloc.decode()}"
    if not check_resource_allowed(server, resource):
        raise OAuthFault(f"It asks for a token for {resource}, which is not its own address")
    if redact(resource, target.secrets) != resource:
        raise OAuthFault("Its path holds a stored secret, which signing in would show in the browser")
    metadata = _metadata_of(issuer, server)
    challenged = sdk.extract_scope_from_www_auth(challenge)
    scope = sdk.get_client_metadata_scopes(challenged, described, metadata, DEFAULT_GRANT_TYPES)
    supported = [name for each in (metadata, described) if each for name in each.scopes_supported or ()]
    return Provider(metadata, resource, redact(with_offline_scope(scope or "", supported), target.secrets))


def _metadata_of(issuer: str, server: str) -> OAuthMetadata:
    _check_address(issuer, server)
    metadata = _first(OAuthMetadata, sdk.build_oauth_authorization_server_metadata_discovery_urls(issuer, server))
    if metadata is None:
        raise OAuthFault(
            f"{issuer} publishes no OAuth metadata. If the server takes a fixed token, put that in headers"
        )
    if not sdk.issuers_match(str(metadata.issuer), issuer):
        raise OAuthFault(f"The metadata at {issuer} is that of another issuer, {metadata.issuer}")
    if "S256" not in (metadata.code_challenge_methods_supported or ()):
        raise OAuthFault(f"{issuer} does not offer PKCE with S256, which MCP requires")
    for name in _ENDPOINTS:
        if endpoint := getattr(metadata, name):
            _check_address(str(endpoint), server)
    return metadata


def _first(form: type[M], urls: Iterable[str]) -> M | None:
    for url in dict.fromkeys(urls):
        response, body = ask("GET", url)
        if response.is_server_error:
            raise OAuthFault(f"{response.url.netloc.decode()} answered HTTP {response.status_code}. Try again later")
        if response.is_success:
            with suppress(ValueError):
                return form.model_validate(body)
    return None


def _check_address(url: str, server: str) -> None:
    scheme, local = httpx2.URL(url).scheme, is_loopback(url)
    if local and not is_loopback(server):
        raise OAuthFault(f"It points to {url}, which is on the gateway's own host")
    if scheme != "https" and not (scheme == "http" and local):
        raise OAuthFault(f"OAuth needs HTTPS, and {url} does not use it")
