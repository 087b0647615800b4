"""The page on which a person sees and revokes their consents. It needs a login, and no role."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from gateway.identity.consents import withdraw_consent
from gateway.refusals import Refused
from gateway.web.home.apps import apps_of
from gateway.web.roles import viewer_of


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def connected_apps(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    if request.method == "POST":
        try:
            withdraw_consent(request.user, request.POST.get("key", ""))
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, "Revoked. Its next call is refused, and its waiting requests will not run.")
        return redirect("home" if "home" in request.GET else "oauth_consents")
    viewer = viewer_of(request.user)
    context = {"frame": "dashboard.html" if viewer.has_role else "base.html", "viewer": viewer}
    return TemplateResponse(request, "oauth/consents.html", context | apps_of(request, viewer))
