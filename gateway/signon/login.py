"""Logging in to a local account: a password, and then a code from those who have enrolled."""

from typing import Any

from allauth.account.utils import perform_login
from allauth.mfa.base.views import AuthenticateView
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from gateway.private_names import reauthenticate_by_password
from gateway.signon.forms import PasswordForm
from gateway.signon.onward import Onward
from gateway.web.sessions import note_password


class Password(Onward, LoginView):
    form_class = PasswordForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(single_sign_on=bool(settings.GOVSITE_OIDC), **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        # Nothing that this browser proved earlier may count towards this login.
        logout(self.request)
        response: HttpResponse = perform_login(self.request, form.get_user(), redirect_url=self.get_success_url())
        if self.request.user.is_authenticated:
            note_password(form.get_user(), self.request.session)
            # Someone who enrols straight away is not asked for the password again.
            reauthenticate_by_password(self.request)
        return response


class Code(AuthenticateView):  # type: ignore[misc]
    template_name = "signon/code.html"

    def post(self, request: HttpRequest) -> HttpResponse:
        # allauth takes a form with no code for a passkey's, and there are none here.
        response: HttpResponse = super().post(request) if "code" in request.POST else redirect("mfa_authenticate")
        return response
