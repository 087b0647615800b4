"""Dynamic client registration (RFC 7591). Anyone may register, so it grants nothing, and what it stores is bounded."""

from datetime import timedelta

from django.db import transaction
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oauth2_provider.models import Application
from oauthlib.oauth2.rfc6749.errors import CustomOAuth2Error
from pydantic import BaseModel, Field, ValidationError

from gateway.models import Consent
from gateway.oauth import redirects
from gateway.oauth.metadata import GRANT_TYPES
from gateway.oauth.parameters import error_response
from gateway.policy.visible import visible

LARGEST_BYTES = 16 * 1024
MOST_PER_MINUTE = 60
MOST_UNUSED = 1000
UNUSED_FOR = timedelta(days=1)


class Metadata(BaseModel):
    """Whatever else is sent is ignored, so no logo or link of a stranger's is ever fetched or shown."""

    redirect_uris: list[str] = Field(min_length=1, max_length=10)
    client_name: str | None = None
    grant_types: list[str] | None = None


@csrf_exempt
@never_cache
@require_POST
def register(request: HttpRequest) -> JsonResponse:
    try:
        metadata = _read(request)
    except CustomOAuth2Error as error:
        return error_response(error)
    now, minute = timezone.now(), timedelta(minutes=1)
    if Application.objects.filter(created__range=(now - minute, now + minute)).count() >= MOST_PER_MINUTE:
        busy = f"{MOST_PER_MINUTE} clients have registered in the last minute. Try again later."
        response = error_response(CustomOAuth2Error("temporarily_unavailable", description=busy, status_code=429))
        response["Retry-After"] = "60"
        return response
    client = _store(metadata)
    registered = {
        "client_id": client.client_id,
        "client_id_issued_at": int(client.created.timestamp()),
        "client_name": client.name,
        "redirect_uris": metadata.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        # A secret that anyone can have for the asking would prove nothing.
        "token_endpoint_auth_method": "none",
    }
    return JsonResponse(registered, status=201)


def _read(request: HttpRequest) -> Metadata:
    # A page of another site cannot send this type.
    if request.content_type != "application/json":
        raise _invalid("Send the metadata as application/json.")
    if len(body := request.read(LARGEST_BYTES + 1)) > LARGEST_BYTES:
        raise _invalid(f"The metadata can have at most {LARGEST_BYTES} bytes.", status=413)
    try:
        metadata = Metadata.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise _invalid(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.") from None
    if metadata.grant_types and "authorization_code" not in metadata.grant_types:
        raise _invalid("grant_types must hold authorization_code. A client with no person uses a key.")
    if not all(map(redirects.destination_of, metadata.redirect_uris)):
        raise CustomOAuth2Error("invalid_redirect_uri", description=redirects.RULE)
    return metadata


def _invalid(description: str, status: int = 400) -> CustomOAuth2Error:
    return CustomOAuth2Error("invalid_client_metadata", description=description, status_code=status)


@transaction.atomic
def _store(metadata: Metadata) -> Application:
    unused = Application.objects.exclude(client_id__in=Consent.objects.values("client_id"))
    unused.filter(created__lt=timezone.now() - UNUSED_FOR).delete()
    unused.filter(id__in=list(unused.order_by("-id").values_list("id", flat=True)[MOST_UNUSED - 1 :])).delete()
    return Application.objects.create(
        name=visible((metadata.client_name or "").strip())[:100] or "Unnamed client",
        redirect_uris=" ".join(metadata.redirect_uris),
        client_type=Application.CLIENT_PUBLIC,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        registration_source=Application.RegistrationSource.DCR,
        client_secret="",
        hash_client_secret=False,
    )
