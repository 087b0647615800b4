"""Logging in through the provider. allauth's client is imported only once somebody does."""

import logging

from django.conf import settings
from django.contrib.auth import login, logout
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.views import View

from gateway.identity.provider_accounts import admit
from gateway.policy.problems import PolicyError
from gateway.policy.visible import visible
from gateway.refusals import Refused
from gateway.signon.onward import Onward
from gateway.web.sessions import note_sign_on

logger = logging.getLogger(__name__)


class SignOnView(View):
    def dispatch(self, request: HttpRequest, *args: object, **kwargs: object) -> HttpResponseBase:
        try:
            response = super().dispatch(request) if settings.GOVSITE_OIDC else redirect("login")
        except (Refused, PolicyError) as refusal:
            logger.warning("Single sign-on failed: %s", why := visible(str(refusal)))
            response = render(request, "signon/refused.html", {"why": why}, status=403)
        add_never_cache_headers(response)
        return response


class Leave(Onward, SignOnView):
    """A link leads here, since the content security policy lets no form end at another site."""

    next_page = settings.LOGIN_REDIRECT_URL

    def get(self, request: HttpRequest) -> HttpResponse:
        from gateway.signon.oidc import Handshake

        return Handshake(request).begin(self.get_success_url())


class Return(SignOnView):
    def get(self, request: HttpRequest) -> HttpResponse:
        from gateway.signon.oidc import Handshake

        identity, onward = Handshake(request).finish()
        user = admit(identity)
        logout(request)
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        note_sign_on(request.session)
        return HttpResponseRedirect(onward)
