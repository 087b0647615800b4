"""Settings of OAuth for MCP clients."""

from govsite import environment

GOVSITE_CONSENT_DAYS = environment.number("GOVSITE_CONSENT_DAYS", 90, most=3650)

OAUTH2_PROVIDER = {
    # It has the authorization code and refresh grants, and no other.
    "OAUTH2_SERVER_CLASS": "oauthlib.oauth2.WebApplicationServer",
    "OAUTH2_VALIDATOR_CLASS": "gateway.oauth.validator.Validator",
    "ACCESS_TOKEN_GENERATOR": "gateway.oauth.validator.new_access_token",
    "REFRESH_TOKEN_GENERATOR": "gateway.oauth.validator.new_refresh_token",
    "SCOPES": {"mcp": "Call tools as the agent that the person picks"},
    "AUTHORIZATION_CODE_EXPIRE_SECONDS": 60,
    "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
    "REFRESH_TOKEN_EXPIRE_SECONDS": 30 * 86400,
    "REFRESH_TOKEN_REUSE_PROTECTION": True,
    "ALLOW_LOCALHOST_LOOPBACK": True,
    "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
    "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
    "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
    "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
}
