"""The toolkit's validator, tied to consents. The toolkit imports it at the first OAuth request.

Each code and token names its consent's key, which the views pass here as `request.consent`.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request

from gateway.identity.consents import revoke_leaked
from gateway.identity.keys import key_digest
from gateway.identity.principals import key_in_force
from gateway.identity.tokens import ACCESS_PREFIX, CODE_PREFIX, REFRESH_PREFIX, new_token
from gateway.oauth.redirects import destination_of
from gateway.registry.in_force import current_policy

# Processes of one client share a refresh token, and find it due together. The toolkit's own grace period would repeat
# its first answer, which needs tokens stored in clear. Here each use gets tokens of its own, in the same family.
REUSE_WINDOW = timedelta(seconds=30)


def new_access_token(request: Request) -> str:
    return new_token(ACCESS_PREFIX, request.consent)


def new_refresh_token(request: Request) -> str:
    return new_token(REFRESH_PREFIX, request.consent)


class Validator(OAuth2Validator):  # type: ignore[misc]
    def validate_redirect_uri(self, client_id: str, redirect_uri: str, request: Request) -> bool:
        # The toolkit takes any number for a loopback port, and raises on another port that is out of range.
        return bool(destination_of(redirect_uri) and super().validate_redirect_uri(client_id, redirect_uri, request))

    def save_authorization_code(self, client_id: str, code: dict[str, Any], request: Request) -> None:
        """`code` is what oauthlib goes on to send. The toolkit would store it in clear."""
        code["code"] = new_token(CODE_PREFIX, request.consent)
        super().save_authorization_code(client_id, {"code": key_digest(code["code"])}, request)

    def validate_code(self, client_id: str, code: str, client: Application, request: Request) -> bool:
        return super().validate_code(client_id, code, client, request) and _consent_holds(request)

    def validate_refresh_token(self, refresh_token: str, client: Application, request: Request) -> bool:
        spent = RefreshToken.objects.filter(token_checksum=key_digest(refresh_token), revoked__isnull=False)
        if RefreshToken.objects.filter(token_family__in=spent.values("token_family"), revoked=None).exists():
            if recent := spent.filter(application=client, revoked__gt=timezone.now() - REUSE_WINDOW).first():
                request.user, request.refresh_token_instance = recent.user, recent
                # With this link, the toolkit would answer with the earlier tokens.
                AccessToken.objects.filter(source_refresh_token=recent).update(source_refresh_token=None)
                return _consent_holds(request)
            revoke_leaked(request.consent)
        return super().validate_refresh_token(refresh_token, client, request) and _consent_holds(request)

    def get_original_scopes(self, refresh_token: str, request: Request) -> list[str]:
        """There is only one. The toolkit reads it from an access token, which a spent refresh token has lost."""
        return list(oauth2_settings.SCOPES)

    def revoke_token(self, token: str, token_type_hint: str | None, request: Request) -> None:
        """A live token takes its family with it. So in a family that lives on, `revoked` can only mean spent."""
        digest = key_digest(token)
        named = Q(token_checksum=digest) | Q(
            pk__in=AccessToken.objects.filter(token_checksum=digest).values("refresh_token")
        )
        for row in RefreshToken.objects.filter(named, application=request.client):
            if row.revoked is None:
                RefreshToken.revoke_family(row.token_family)
            else:
                row.revoked = min(row.revoked, timezone.now() - REUSE_WINDOW)
                row.save()


def _consent_holds(request: Request) -> bool:
    return bool(request.user.is_active and key_in_force(current_policy(), request.consent, timezone.now()))
