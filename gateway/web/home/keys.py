"""Making and revoking one's own keys."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods, require_POST

from gateway.identity.own_keys import make_own_key, revoke_own_key
from gateway.identity.tokens import public_address
from gateway.policy.compiled import Policy
from gateway.refusals import Refused
from gateway.setup.clients.gateway_entries import client_timeout, entry_text, gateway_entries
from gateway.setup.clients.known import Client, Source
from gateway.web.home.forms import KeyForm
from gateway.web.home.page import home_page
from gateway.web.roles import Viewer, page, status_of


@require_http_methods(["GET", "HEAD", "POST"])
@page()
def make(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if request.method != "POST":
        return redirect("home")
    form = KeyForm(viewer, request.POST)
    if not form.is_valid():
        problem = "Try again." if "once" in form.errors else "Mend the marked field."
        return home_page(
            request, viewer, KeyForm(viewer) if "once" in form.errors else form, problem=problem, status=400
        )
    agent, client, label, once = (form.cleaned_data[name] for name in ("agent", "client", "label", "once"))
    try:
        key, secret = make_own_key(viewer.user, agent, label=label, once=once)
    except Refused as refusal:
        return home_page(request, viewer, KeyForm(viewer), problem=str(refusal), status=status_of(refusal))
    address = public_address(request.scheme or "http", request.get_host())
    entry = _entry(viewer.policy, agent, client, address, secret)
    context = {"key": key, "secret": secret, "entry": entry, "address": address, "client": client}
    return TemplateResponse(request, "home/new_key.html", context)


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
