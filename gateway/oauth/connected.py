"""The page on which a person sees and revokes their consents. It needs a login, and no role."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from gateway.identity.consents import agents_for, consents_of, withdraw_consent
from gateway.identity.keys import last_uses
from gateway.identity.principals import key_state
from gateway.identity.tokens import audience_at
from gateway.oauth.metadata import issuer_of
from gateway.refusals import Refused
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
        return redirect("oauth_consents")
    viewer, now = viewer_of(request.user), timezone.now()
    policy = viewer.policy
    consents = consents_of(policy, request.user)
    used = last_uses(consents)
    context = {
        "frame": "dashboard.html" if viewer.has_role else "base.html",
        "viewer": viewer,
        "rows": [
            (consent, policy.snapshot.keys[key_id], key_state(policy, key_id, now), used.get(key_id))
            for key_id, consent in consents.items()
        ],
        "agents": agents_for(policy, request.user.username),
        "endpoint": audience_at(issuer_of(request)),
    }
    return TemplateResponse(request, "oauth/consents.html", context)
