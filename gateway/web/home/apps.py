"""A person's connected apps, as their home page and the page of apps list them."""

from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from gateway.identity.consents import agents_for, consents_of
from gateway.identity.keys import last_uses
from gateway.identity.principals import key_state
from gateway.identity.tokens import audience_at, public_address
from gateway.web.roles import Viewer


def apps_of(request: HttpRequest, viewer: Viewer) -> dict[str, Any]:
    """The context of `home/apps.html`."""
    policy, now = viewer.policy, timezone.now()
    consents = consents_of(policy, viewer.user)
    used = last_uses(consents)
    return {
        "apps": [
            (consent, policy.snapshot.keys[key_id], key_state(policy, key_id, now), used.get(key_id))
            for key_id, consent in consents.items()
        ],
        "agents": agents_for(policy, viewer.user.username),
        "endpoint": audience_at(public_address(request.scheme or "http", request.get_host())),
    }
