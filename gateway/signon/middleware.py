"""Holds every page to its session's standing, so that no view has to remember a second factor."""

from collections.abc import Callable

from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from gateway.web.sessions import Standing, standing_of

_WAY_TO_ENROL = ("mfa_activate_totp", "account_reauthenticate", "login", "logout", "sso", "sso_callback")


def check_the_session(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        if isinstance(request.user, User):
            standing = standing_of(request.user, request.session)
            if standing is Standing.ENDED:
                logout(request)
            elif standing is Standing.MUST_ENROL and request.path not in map(reverse, _WAY_TO_ENROL):
                return redirect_to_login(request.get_full_path(), "mfa_activate_totp")
        return respond(request)

    return middleware
