"""Where logging in meets OAuth for clients, for people who have no role."""

import html
import re
from datetime import timedelta

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import Group, User
from django.utils import timezone

from gateway.identity.provider_accounts import lapse_unconfirmed
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from tests.oauth.apps import App, query_of
from tests.signon.people import code, log_in, offered_secret, visitor
from tests.signon.provider import NOISY

pytestmark = NOISY
ALLOW = {"agent": "reader", "decision": "allow"}
STATE = "a&b c" + "s" * 3000


@pytest.fixture
def app(site):
    site.apply(agents={"reader": {"used_by": ["staff"]}})
    return App(site, "http://localhost")


def onward(app):
    return visitor().get(app.path(state=STATE), follow=True).context["next"]


def state_returned(client, path):
    return query_of(client.post(path, ALLOW)["Location"])["state"]


@pytest.mark.slow
def test_a_long_request_survives_a_password_an_enrolment_and_a_code(site, app, settings):
    settings.GOVSITE_TOTP_REQUIRED = True
    site.user("bob", "staff")
    client = log_in("bob", next=onward(app))
    form = client.get(client.answer.url).url
    secret = offered_secret(client.get(form))
    codes = client.post(form, {"code": code(secret)}, follow=True)
    assert state_returned(client, html.unescape(re.search(r'href="([^"]*)">Continue', codes.text)[1])) == STATE

    client = log_in("bob", next=onward(app))
    assert state_returned(client, client.post("/login/code/", {"code": code(secret, 1)}).url) == STATE


def test_a_long_request_survives_single_sign_on(app, provider, settings):
    provider.configure(settings, GROUPS='{"everyone": "staff"}')
    client = provider.log_in("everyone", onward=onward(app))
    assert state_returned(client, client.answer.url) == STATE


def test_a_login_leads_to_no_other_site(site):
    for elsewhere in ("https://example.com/?a", "//example.com?/", "/\\example.com?a", "https:?//example.com", "?a"):
        assert visitor().get("/login/", {"next": elsewhere}).context["next"] == ""


@pytest.mark.slow
def test_a_group_from_an_admin_keeps_no_app_connected_once_the_provider_stops_vouching(app, provider):
    provider.log_in("platform")
    with governed_change("test"):
        User.objects.get().groups.add(Group.objects.get(name="staff"))

    def lapse():
        SocialAccount.objects.update(last_login=timezone.now() - timedelta(days=31))
        lapse_unconfirmed()

    for leave in (lapse, provider.log_in):
        tokens = app.redeem(query_of(provider.log_in("platform").post(app.path(), ALLOW)["Location"])["code"])
        provider.log_in("platform")
        assert "access_token" in (tokens := app.refresh(tokens))
        leave()
        assert (app.refresh(tokens).get("error"), current_policy().snapshot.keys, drift()) == ("invalid_grant", {}, [])
