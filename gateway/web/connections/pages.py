"""A person's connections. Every view acts for whoever is logged in, and takes no other person's name."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from gateway.models.sealing import SealError, seal, unseal
from gateway.policy.visible import visible
from gateway.refusals import Refused
from gateway.registry.servers import connecting, personal, sign_in
from gateway.web.roles import Viewer, page

_SIGN_IN = "own_sign_in"


class TokenForm(forms.Form):
    token = forms.CharField(
        strip=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "off"}),
        help_text="It is encrypted, and shown to nobody again, an admin included.",
    )
    # Whom the page was shown to, and where it said that the token goes. Sealed, as secrets go into that digest.
    owner = forms.CharField(widget=forms.HiddenInput)

    def clean_owner(self) -> str:
        try:
            return str(unseal(self.cleaned_data["owner"])["owner"])
        except (SealError, ValueError, KeyError, TypeError):
            raise forms.ValidationError("This form is out of date. Open the page again.") from None


@page()
@require_GET
def connections(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    listed = personal.connections_of(viewer.policy, viewer.user)
    return TemplateResponse(request, "connections/all.html", {"connections": listed})


@sensitive_post_parameters()
@page()
def connection(request: HttpRequest, viewer: Viewer, server: str) -> HttpResponse:
    user = viewer.user
    shown = next((each for each in personal.connections_of(viewer.policy, user) if each.server == server), None)
    if shown is None:
        messages.warning(request, personal.NOT_IN_REACH)
        return redirect("connections")
    onward = ""
    try:
        if "disconnect" in request.POST:
            return _disconnect(request, viewer, server)
        if "sign_in" in request.POST:
            back = request.build_absolute_uri(settings.GOVSITE_PUBLIC_URL + reverse("connection_made"))
            onward, request.session[_SIGN_IN] = connecting.begin_own(server, user, redirect_uri=back)
        elif request.method == "POST":
            return _save_token(request, viewer, server)
    except Refused as refusal:
        messages.error(request, visible(str(refusal)))
        return redirect("connection", server)
    owner = personal.owner_of(viewer.policy.snapshot, server, user.pk, user.username)
    context = {"connection": shown, "form": TokenForm(initial={"owner": seal({"owner": owner})}), "onward": onward}
    return TemplateResponse(request, "connections/one.html", context)


@page()
@require_GET
def connection_made(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The provider sends the browser back here."""
    try:
        begun = sign_in.resume(request.session.get(_SIGN_IN), request.GET.get("state", ""))
        del request.session[_SIGN_IN]
        lasting = connecting.finish_own(begun, request.GET.dict(), viewer.user)
    except Refused as refusal:
        messages.error(request, visible(str(refusal)))
        return redirect("connections")
    if not lasting:
        messages.warning(request, "The provider gave no refresh token, so this sign-in will lapse.")
    return _connected(request, begun.server)


def _save_token(request: HttpRequest, viewer: Viewer, server: str) -> HttpResponse:
    if not (form := TokenForm(request.POST)).is_valid():
        raise Refused("Nothing was saved. Paste your token again.")
    connecting.paste(server, viewer.user, form.cleaned_data["token"], owner=form.cleaned_data["owner"])
    return _connected(request, server)


def _connected(request: HttpRequest, server: str) -> HttpResponse:
    messages.success(request, f"Server {server} is connected. Your agents' next calls to it are made as you.")
    return redirect("connection", server)


def _disconnect(request: HttpRequest, viewer: Viewer, server: str) -> HttpResponse:
    if connecting.disconnect_own(server, viewer.user):
        messages.success(request, f"Server {server} is disconnected, and your sign-in is revoked.")
    else:
        advice = "Govsite has deleted its copy of your token. To end the token itself, revoke it in your account there."
        messages.success(request, f"Server {server} is disconnected. {advice}")
    return redirect("connections")
