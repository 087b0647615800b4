"""The endpoints at which a client gets, renews and gives up its tokens."""

from contextlib import nullcontext
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oauth2_provider.models import AccessToken, Grant, RefreshToken
from oauth2_provider.oauth2_backends import get_oauthlib_core
from oauthlib.oauth2.rfc6749.errors import OAuth2Error, UnsupportedGrantTypeError

from gateway.audit.log import locked_log
from gateway.identity.keys import key_digest
from gateway.identity.tokens import key_named_by
from gateway.oauth.metadata import GRANT_TYPES, issuer_of
from gateway.oauth.parameters import audience_named, error_response, known


@csrf_exempt
@never_cache
@require_POST
def token(request: HttpRequest) -> HttpResponse:
    try:
        given = known(request.POST, "grant_type", "client_id", "code", "code_verifier", "redirect_uri", "refresh_token")
        if given.get("grant_type") not in GRANT_TYPES:
            raise UnsupportedGrantTypeError(f"Send a form whose grant_type is {' or '.join(GRANT_TYPES)}.")
        if resources := request.POST.getlist("resource"):
            given["resource"] = audience_named(resources, issuer_of(request))
        refreshing = given["grant_type"] == "refresh_token"
        secret = given.get("refresh_token" if refreshing else "code", "")
        digest, given["consent"] = key_digest(secret), key_named_by(secret)
        if "code" in given:
            given["code"] = digest
        stored = RefreshToken.objects.filter(token_checksum=digest) if refreshing else Grant.objects.filter(code=digest)
        # Under the lock, two uses of one secret have an order, and the second is a reuse. A stranger never takes it.
        with locked_log() if stored.exists() else nullcontext():
            answer = get_oauthlib_core().server.create_token_response(request.path, "POST", urlencode(given))
    except OAuth2Error as error:
        return error_response(error)
    return _response(*answer)


@csrf_exempt
@never_cache
@require_POST
def revoke(request: HttpRequest) -> HttpResponse:
    try:
        given = known(request.POST, "client_id", "token", "token_type_hint")
    except OAuth2Error as error:
        return error_response(error)
    digest = key_digest(given.get("token", ""))
    stored = any(model.objects.filter(token_checksum=digest).exists() for model in (AccessToken, RefreshToken))
    # Under the lock, no refresh adds tokens to a family while it is being revoked.
    with locked_log() if stored else nullcontext():
        answer = get_oauthlib_core().server.create_revocation_response(request.path, "POST", urlencode(given))
    return _response(*answer)


def _response(headers: dict[str, str], body: str, status: int) -> HttpResponse:
    return HttpResponse(body, status=status, headers=headers)
