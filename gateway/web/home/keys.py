"""Making, rotating and revoking one's own keys."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from gateway.identity.own_keys import keys_of, make_own_key, revoke_own_key, rotate_own_key
from gateway.identity.tokens import public_address
from gateway.policy.compiled import Policy
from gateway.refusals import Refused
from gateway.setup.clients.gateway_entries import client_timeout, entry_text, gateway_entries
from gateway.setup.clients.known import Client, Source
from gateway.web.forms.once import SecretPage
from gateway.web.home.forms import KeyForm
from gateway.web.home.page import home_page
from gateway.web.roles import Viewer, page, status_of


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def make(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if request.method != "POST":
        return _made_already(request, viewer)
    form = KeyForm(viewer, request.POST)
    if not form.is_valid():
        return home_page(request, viewer, form, problem="Mend the marked field.", status=400)
    agent, client, label = (form.cleaned_data[name] for name in ("agent", "client", "label"))
    try:
        if "rotate" in request.POST:
            key, secret = rotate_own_key(viewer.user, request.POST["rotate"], agent, label=label)
        else:
            key, secret = make_own_key(viewer.user, agent, label=label)
    except Refused as refusal:
        return home_page(request, viewer, KeyForm(viewer), problem=str(refusal), status=status_of(refusal))
    address = public_address(request.scheme or "http", request.get_host())
    entry = _entry(viewer.policy, agent, client, address, secret)
    context = {"key": key, "secret": secret, "entry": entry, "address": address, "client": client}
    place = reverse("own_keys", query={"made": key.id, "client": client.value})
    return SecretPage(request, "home/new_key.html", context, place=place)


def _made_already(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    key = next((key for key in keys_of(viewer.policy, viewer.user) if key.id == request.GET.get("made")), None)
    if key is None or key.launcher or not viewer.policy.may_use(viewer.user.username, key.agent.name):
        return redirect("home")
    return home_page(request, viewer, KeyForm(viewer), made=key, client=request.GET.get("client", ""))


@require_POST
@page()
def revoke(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    try:
        revoke_own_key(viewer.user, request.POST.get("key", ""))
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, "Revoked. Its next call is refused, and its waiting requests will not run.")
    return redirect("home")


def _entry(policy: Policy, agent: str, client: Client, address: str, secret: str) -> str:
    timeout = client_timeout(policy.snapshot.agents[agent].hold, policy.snapshot.servers.values())
    config = gateway_entries(client, address, secret, timeout)["http"]
    return entry_text(Source(client=client, document=config), config)
