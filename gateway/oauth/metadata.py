"""What a client reads to find its way: RFC 9728 for the endpoint, and RFC 8414 for the authorization server."""

from django.http import HttpRequest, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_safe
from oauth2_provider.settings import oauth2_settings

from gateway.identity.tokens import audience_at, public_address

GRANT_TYPES = ("authorization_code", "refresh_token")


def issuer_of(request: HttpRequest) -> str:
    return public_address(str(request.scheme), request.get_host())


@require_safe
def protected_resource(request: HttpRequest) -> JsonResponse:
    issuer = issuer_of(request)
    return JsonResponse(
        {
            "resource": audience_at(issuer),
            "resource_name": "Govsite",
            "authorization_servers": [issuer],
            "scopes_supported": list(oauth2_settings.SCOPES),
            "bearer_methods_supported": ["header"],
        }
    )


@require_safe
def authorization_server(request: HttpRequest) -> JsonResponse:
    issuer = issuer_of(request)
    return JsonResponse(
        {
            "issuer": issuer,
            "authorization_endpoint": issuer + reverse("oauth_authorize"),
            "token_endpoint": issuer + reverse("oauth_token"),
            "registration_endpoint": issuer + reverse("oauth_register"),
            "revocation_endpoint": issuer + reverse("oauth_revoke"),
            "scopes_supported": list(oauth2_settings.SCOPES),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": True,
        }
    )
