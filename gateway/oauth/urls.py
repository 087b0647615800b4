from django.urls import path, re_path

from gateway.oauth import authorization, connected, exchange, metadata, registration

urlpatterns = [
    # A client that ignores the 401's header tries the endpoint's path, and then none.
    re_path(r"^\.well-known/oauth-protected-resource(?:/mcp/?)?$", metadata.protected_resource, name="oauth_resource"),
    path(".well-known/oauth-authorization-server", metadata.authorization_server, name="oauth_server"),
    path("oauth/register/", registration.register, name="oauth_register"),
    path("oauth/authorize/", authorization.authorize, name="oauth_authorize"),
    path("oauth/token/", exchange.token, name="oauth_token"),
    path("oauth/revoke/", exchange.revoke, name="oauth_revoke"),
    path("oauth/consents/", connected.connected_apps, name="oauth_consents"),
]
