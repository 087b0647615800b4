"""The pages on which an admin connects a server by OAuth, and disconnects it."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST

from gateway.admin.base.governed import actor_of
from gateway.admin.site import site
from gateway.models import Server
from gateway.policy.problems import PolicyError
from gateway.policy.visible import visible
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.servers import sign_in as connecting
from gateway.upstreams.oauth.client import BASIC, POST, PUBLIC, Credentials
from gateway.upstreams.oauth.provider import Provider

Sync = Callable[[HttpRequest, list[str]], None]

_SIGN_IN = "server_sign_in"


class ConnectForm(forms.Form):
    issuer = forms.CharField(widget=forms.HiddenInput)
    scope = forms.CharField(
        label="Scopes", required=False, help_text="As the server suggests. Take out any that your agents do not need."
    )
    client_id = forms.CharField(label="Client ID", required=False)
    client_secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="If the client has one. It is encrypted, and never shown again.",
    )
    method = forms.ChoiceField(label="Send the secret as", choices=[(BASIC, BASIC), (POST, POST)])
    online = forms.BooleanField(
        label="Do not ask for offline access",
        required=False,
        help_text="Only if the provider refuses the sign-in, or wants its own admin's approval each time.",
    )

    def __init__(self, provider: Provider, data: Any) -> None:
        method = BASIC if BASIC in provider.auth_methods else POST
        super().__init__(data, initial={"issuer": provider.issuer, "scope": provider.scope, "method": method})
        self._provider = provider
        registers = provider.metadata.registration_endpoint is not None
        self.fields["client_id"].required = not registers
        self.fields["client_id"].help_text = (
            "Leave it empty, and the gateway registers itself."
            if registers
            else "This provider does not let clients register themselves, so make one there."
        )
        for name in ("scope", "client_id", "client_secret"):
            self.fields[name].widget.attrs["class"] = "vTextField"

    def clean(self) -> None:
        # The secret was typed for the provider that the page named.
        if self.cleaned_data.get("issuer") != self._provider.issuer:
            raise forms.ValidationError("The server now names another provider. Open this page again to review it.")
        if self.cleaned_data.get("client_secret") and not self.cleaned_data.get("client_id"):
            self.add_error("client_id", "Give the ID that goes with the secret.")

    def credentials(self) -> Credentials | None:
        client_id, secret, method = (self.cleaned_data[name] for name in ("client_id", "client_secret", "method"))
        return Credentials(client_id, secret, method if secret else PUBLIC) if client_id else None


def urls(sync: Sync) -> list[URLPattern]:
    def guarded(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
        return site.admin_view(permission_required("gateway.change_server", raise_exception=True)(view))

    return [
        path("<int:pk>/connect/", guarded(connect), name="gateway_server_connect"),
        path("<int:pk>/disconnect/", guarded(disconnect), name="gateway_server_disconnect"),
        path("connected/", guarded(connected), {"sync": sync}, name="gateway_server_connected"),
    ]


@sensitive_post_parameters()
def connect(request: HttpRequest, pk: int) -> HttpResponse:
    server = get_object_or_404(Server, pk=pk)
    redirect_uri = request.build_absolute_uri(settings.GOVSITE_PUBLIC_URL + reverse("admin:gateway_server_connected"))
    try:
        offer = connecting.offer_of(server.name)
    except Refused as refusal:
        return _refused(request, server.name, refusal)
    form, onward = ConnectForm(offer.provider, request.POST or None), None
    if form.is_valid():
        try:
            onward, request.session[_SIGN_IN] = connecting.begin(
                offer,
                redirect_uri=redirect_uri,
                scope=form.cleaned_data["scope"],
                credentials=form.credentials(),
                offline=not form.cleaned_data["online"],
            )
        except Refused as refusal:
            form.add_error(None, visible(str(refusal)))
    context = {"server": server, "provider": offer.provider, "form": form, "redirect_uri": redirect_uri}
    context |= {"title": f"Connect {server}", "onward": onward}
    if current_policy().snapshot.servers[server.name].credentials:
        context["peoples_uri"] = request.build_absolute_uri(settings.GOVSITE_PUBLIC_URL + reverse("connection_made"))
    return TemplateResponse(request, "admin/connect_server.html", site.each_context(request) | context)


@require_GET
def connected(request: HttpRequest, sync: Sync) -> HttpResponse:
    try:
        sign_in = connecting.resume(request.session.get(_SIGN_IN), request.GET.get("state", ""))
    except Refused as refusal:
        return _refused(request, "", refusal)
    del request.session[_SIGN_IN]
    try:
        lasting = connecting.finish(sign_in, request.GET.dict(), actor=actor_of(request))
    except (Refused, PolicyError) as refusal:
        return _refused(request, sign_in.server, refusal)
    messages.success(request, f"Server {sign_in.server} is connected.")
    if not lasting:
        advice = "Connect again with its scope for offline access, if it has one, or allow the client to refresh."
        messages.warning(request, f"The provider gave no refresh token, so this sign-in will lapse. {advice}")
    sync(request, [sign_in.server])
    return _page_of(sign_in.server)


@require_POST
def disconnect(request: HttpRequest, pk: int) -> HttpResponse:
    server = get_object_or_404(Server, pk=pk).name
    try:
        revoked = connecting.disconnect(server, actor=actor_of(request))
    except (Refused, PolicyError) as refusal:
        return _refused(request, server, refusal)
    if revoked:
        messages.success(request, f"Server {server} is disconnected, and its tokens are revoked.")
    else:
        advice = "The provider did not revoke its tokens, so also remove Govsite from your account there."
        messages.warning(request, f"Server {server} is disconnected. {advice}")
    return _page_of(server)


def _refused(request: HttpRequest, server: str, refusal: Exception) -> HttpResponse:
    messages.error(request, visible(str(refusal)))
    return _page_of(server)


def _page_of(server: str) -> HttpResponse:
    row = Server.objects.filter(name=server).first()
    return redirect("admin:gateway_server_change", row.pk) if row else redirect("admin:gateway_server_changelist")
