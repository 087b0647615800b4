"""What is passed on to oauthlib. It makes an attribute of any parameter, such as `user`, so it gets only known ones."""

from django.http import JsonResponse, QueryDict
from oauthlib.oauth2.rfc6749.errors import CustomOAuth2Error, InvalidRequestFatalError, OAuth2Error

from gateway.identity.tokens import audience_at

LONGEST = 4096


def known(given: QueryDict, *names: str) -> dict[str, str]:
    for name in names:
        values = given.getlist(name)
        if len(values) > 1:
            raise InvalidRequestFatalError(f"The parameter {name} is given more than once.")
        if values and (len(values[0]) > LONGEST or not values[0].isprintable()):
            raise InvalidRequestFatalError(f"The parameter {name} is too long, or holds a control character.")
    return {name: value for name in names if (value := given.get(name))}


def audience_named(resources: list[str], issuer: str) -> str:
    """The one audience that there is. The host's case and a trailing slash make no difference."""
    audience = audience_at(issuer)
    path = audience.removeprefix(issuer)
    named = {(each[: len(issuer)].lower(), each[len(issuer) :].removesuffix("/")) for each in resources}
    if named != {(issuer.lower(), path)}:
        raise CustomOAuth2Error("invalid_target", description=f"The parameter resource must be {audience}")
    return audience


def error_response(error: OAuth2Error) -> JsonResponse:
    return JsonResponse(dict(error.twotuples), status=error.status_code)
