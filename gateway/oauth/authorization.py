"""The consent page, where a person lets a client act as one of their agents."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from csp.decorators import csp_replace
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from oauth2_provider.models import Application
from oauth2_provider.oauth2_backends import get_oauthlib_core
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2.rfc6749 import errors

from gateway.audit.log import locked_log
from gateway.identity.consents import agents_for, give_consent
from gateway.oauth.metadata import issuer_of
from gateway.oauth.parameters import audience_named, known
from gateway.oauth.redirects import destination_of, is_local
from gateway.policy.controls.tool_list import over_mcp
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.web.roles import status_of

_PARAMETERS = ("client_id", "redirect_uri", "response_type", "state", "code_challenge", "code_challenge_method")
_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
_FAULTS = {
    errors.InvalidClientIdError: "It is not registered here. Remove the server from it, and add it again.",
    errors.MismatchingRedirectURIError: "It asks for the code to go to an address that it did not register.",
}


@dataclass(frozen=True, kw_only=True)
class Asking:
    """A client's request, once it has passed every check."""

    uri: str
    client: Application
    redirect_uri: str
    state: str | None
    audience: str

    @property
    def destination(self) -> str:
        return destination_of(self.redirect_uri) or ""


@never_cache
@login_required
@require_http_methods(["GET", "POST"])
# Browsers apply form-action to every redirect after the form, and those are the client's.
@csp_replace({"form-action": None})
def authorize(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    try:
        asking = _read(request)
    except errors.OAuth2Error as error:
        return _fault_page(request, error)
    if request.method == "GET":
        return _consent_page(request, asking)
    if request.POST.get("decision") != "allow":
        return _see(request, errors.AccessDeniedError(state=asking.state).in_uri(asking.redirect_uri))
    try:
        return _see(request, _grant(request.user, request.POST.get("agent", ""), asking))
    except Refused as refusal:
        return _consent_page(request, asking, problem=str(refusal), status=status_of(refusal))


def _read(request: HttpRequest) -> Asking:
    given = known(request.GET, *_PARAMETERS)
    uri = f"{request.path}?{urlencode(given)}"
    checked = get_oauthlib_core().server.validate_authorization_request(uri)[1]["request"]
    try:
        if checked.code_challenge_method != "S256" or not _S256_CHALLENGE.fullmatch(checked.code_challenge):
            raise errors.InvalidRequestError("It must use PKCE with the method S256.")
        audience = audience_named(request.GET.getlist("resource"), issuer_of(request))
    except errors.OAuth2Error as error:
        error.redirect_uri, error.state = checked.redirect_uri, checked.state
        raise
    return Asking(
        uri=uri, client=checked.client, redirect_uri=checked.redirect_uri, state=checked.state, audience=audience
    )


def _grant(user: User, agent: str, asking: Asking) -> str:
    """The client's address, with a code."""
    client, server = asking.client, get_oauthlib_core().server
    with locked_log():
        key_id = give_consent(
            user, agent, client_id=client.client_id, client_name=client.name, destination=asking.destination
        )
        credentials = {"user": user, "consent": key_id, "resource": [asking.audience]}
        headers, _, _ = server.create_authorization_response(asking.uri, credentials=credentials)
    return str(headers["Location"])


def _with_issuer(request: HttpRequest, uri: str) -> str:
    return str(add_params_to_uri(uri, [("iss", issuer_of(request))]))


def _see(request: HttpRequest, uri: str) -> HttpResponse:
    return HttpResponse(status=303, headers={"Location": _with_issuer(request, uri)})


def _consent_page(request: HttpRequest, asking: Asking, *, problem: str = "", status: int = 200) -> HttpResponse:
    policy = current_policy()
    agents = [
        (name, policy.snapshot.agents[name], [tool.name for tool in over_mcp(policy, name)])
        for name in agents_for(policy, request.user.get_username())
    ]
    context = {"asking": asking, "local": is_local(asking.destination), "agents": agents, "problem": problem}
    return TemplateResponse(
        request, "oauth/authorize.html", context | {"days": settings.GOVSITE_CONSENT_DAYS}, status=status
    )


def _fault_page(request: HttpRequest, error: errors.OAuth2Error) -> HttpResponse:
    """Anyone can register an address, so redirecting there unasked would make this an open redirector."""
    context: dict[str, Any] = {"code": error.error, "problem": _FAULTS.get(type(error), error.description)}
    if error.redirect_uri and not isinstance(error, errors.FatalClientError):
        context["back"] = _with_issuer(request, error.in_uri(error.redirect_uri))
        context["destination"] = destination_of(error.redirect_uri)
    return TemplateResponse(request, "oauth/fault.html", context, status=400)
