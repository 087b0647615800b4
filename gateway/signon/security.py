"""The security page, and allauth's pages for an authenticator app and recovery codes."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.views import ViewRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView, DeactivateTOTPView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache

from gateway.audit.log import locked_log
from gateway.identity.provider_accounts import account_of
from gateway.identity.second_factors import remove_totp, totp_of
from gateway.signon.forms import OFFERED_SECRET
from gateway.signon.onward import Onward
from gateway.web.forms.on_screen import ON_SCREEN, OutOfDate, as_on_screen, fingerprint
from gateway.web.forms.once import repeatable
from gateway.web.roles import viewer_of
from gateway.web.sessions import note_totp

View = Callable[[HttpRequest], HttpResponse]


@never_cache
@login_required
def security(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    factors = {factor.type: factor for factor in Authenticator.objects.filter(user=request.user)}
    codes = factors.get(Authenticator.Type.RECOVERY_CODES)
    context = {
        "viewer": viewer_of(request.user),
        "account": account_of(request.user),
        "session_hours": settings.GOVSITE_OIDC_SESSION_HOURS,
        "totp": factors.get(Authenticator.Type.TOTP),
        "codes_left": len(codes.wrap().get_unused_codes()) if codes else 0,
    }
    return TemplateResponse(request, "signon/security.html", context)


def for_local_accounts(view: View, *, enrolled: bool) -> View:
    """Anyone to whom the page does not apply is sent to the security page, which says what does."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        assert isinstance(request.user, User)
        # A change and its audit entry commit together, and two changes take turns.
        with locked_log() if request.method == "POST" else nullcontext():
            if account_of(request.user) or enrolled != (totp_of(request.user) is not None):
                # A second "Turn on" may have cut off the page of recovery codes.
                repeated = request.method == "POST" and not enrolled
                return redirect("mfa_view_recovery_codes" if repeated else "mfa_index")
            return view(request)

    return repeatable(never_cache(login_required(guarded)))


class Enrol(Onward, ActivateTOTPView):  # type: ignore[misc]
    template_name = "signon/enrol.html"
    extra_context = {"required": lambda: settings.GOVSITE_TOTP_REQUIRED}

    def form_valid(self, form: Any) -> HttpResponse:
        response: HttpResponse = super().form_valid(form)
        del self.request.session[OFFERED_SECRET]
        # A copy of the cookie from before must not gain the second factor.
        self.request.session.cycle_key()
        note_totp(form.user, self.request.session)
        return response

    def get_success_url(self) -> str:
        onward = self.get_redirect_url()
        return reverse("mfa_view_recovery_codes") + (f"?{urlencode({'next': onward})}" if onward else "")


class Remove(DeactivateTOTPView):  # type: ignore[misc]
    template_name = "signon/remove.html"
    extra_context = Enrol.extra_context

    def get_context_data(self, **kwargs: Any) -> Any:
        return super().get_context_data(**kwargs) | {ON_SCREEN: self._enrolment()}

    def _enrolment(self) -> str:
        return fingerprint(totp_of(self.request.user))

    def form_valid(self, form: Any) -> HttpResponse:
        user = self.request.user
        try:
            with as_on_screen(
                self.request, self._enrolment, "That page was about an earlier app. This one is still on."
            ):
                remove_totp(user, actor=f"web:{user.username}")
        except OutOfDate as refusal:
            messages.error(self.request, str(refusal))
            return redirect("mfa_index")
        note_totp(user, self.request.session)
        return redirect("mfa_index")


class RecoveryCodes(Onward, ViewRecoveryCodesView):  # type: ignore[misc]
    template_name = "signon/recovery_codes.html"
    next_page = "mfa_index"
