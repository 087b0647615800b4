import base64
import hashlib
import json
import time
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import Group, User
from django.core.management import CommandError
from django.utils import timezone

from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.jobs.periodic import do_what_is_due
from gateway.web.roles import viewer_of
from tests.rig.site import PASSWORD
from tests.signon.people import changes, enrol, is_in, log_in, socket_opens, visitor
from tests.signon.provider import NOISY

pytestmark = NOISY
DISCOVERY = "/.well-known/openid-configuration"


def rights(name="grace"):
    viewer = viewer_of(User.objects.get(username=name))
    return set(viewer.groups) | {role for role in ("auditor", "admin") if getattr(viewer, role)}


def refusal(client):
    assert (client.answer.status_code, is_in(client)) == (403, False)
    return client.answer.context["why"]


def test_a_login_makes_the_account_and_its_groups_as_a_logged_change(site, provider):
    onward = "/oauth/authorize/?client_id=c&state=a%20b"
    client = provider.log_in("finance", "compliance", "approvers", "unmapped", onward=onward)
    assert client.answer.url == onward
    assert rights() == {"approvers", "payers", "auditor"}
    assert (client.get("/audit/").status_code, client.get("/admin/", follow=True).status_code) == (200, 403)
    assert User.objects.get().email == "grace@example.com"
    (version,) = site.entries(kind="policy")
    assert (version["actor"], version["changed"]) == ("sso:grace", ["groups.approvers", "groups.payers"])
    assert changes(site) == [("sso:grace", word) for word in ("added", "linked", "granted")]

    logged = len(site.entries())
    assert provider.log_in("finance", "compliance", onward="https://example.com/").answer.url == "/"
    assert len(site.entries()) == logged


def test_what_the_provider_no_longer_gives_is_taken_from_every_session(site, provider):
    first = provider.log_in("finance", "compliance", "operators")
    assert first.get("/admin/auth/user/").status_code == 200
    with governed_change("test"):
        User.objects.get().groups.add(Group.objects.create(name="by_hand"))
    provider.log_in("platform")
    assert rights() == {"approvers", "by_hand"}
    assert first.get("/admin/").status_code == 302

    assert "no group" in refusal(provider.log_in())
    assert (rights(), is_in(first), drift()) == ({"by_hand"}, False, [])


def test_what_the_settings_no_longer_name_is_taken_away_too(provider, settings):
    provider.log_in("finance", "operators")
    provider.configure(settings, GROUPS='{"finance": "editors"}', ADMINS="")
    provider.log_in("finance", "operators")
    assert rights() == {"editors"}


def test_groups_lapse_for_someone_who_never_comes_back(site, provider):
    provider.log_in("platform", "operators")
    provider.log_in("platform", subject="s-2", preferred_username="hedy")
    SocialAccount.objects.filter(uid="s-1").update(last_login=timezone.now() - timedelta(days=31))
    SocialAccount.objects.filter(uid="s-2").update(last_login=timezone.now() - timedelta(days=29))
    do_what_is_due()
    assert (rights(), rights("hedy"), site.entries(kind="policy")[-1]["actor"]) == (set(), {"approvers"}, "sign-on")
    provider.log_in("platform")
    assert rights() == {"approvers"}


def test_a_session_ends_after_its_hours_or_with_its_provider(site, provider, settings):
    old, recent, dated_ahead = (provider.log_in("compliance") for _ in range(3))
    for client, hours in ((old, 8), (recent, 7.9), (dated_ahead, -720)):
        session = client.session
        session["govsite.signed_on"] = time.time() - hours * 3600
        session.save()
    assert (socket_opens(site, old), socket_opens(site, recent)) == (False, True)
    assert (is_in(old), is_in(recent), is_in(dated_ahead)) == (False, True, False)
    settings.GOVSITE_OIDC = {}
    assert not is_in(recent)


def test_nobody_without_a_mapped_group_gets_an_account(site, provider):
    for groups in ([], ["approvers"], None, {"platform": True}, [["platform"]], "platform,finance"):
        assert "no group" in refusal(provider.log_in(groups=groups))
    assert (User.objects.count(), site.entries()) == (0, [])


def test_no_name_or_email_takes_over_another_account(ada, provider, settings):
    for name in ("ada", "ADA"):
        assert "Another account is named" in refusal(provider.log_in("platform", preferred_username=name))
    client = provider.log_in("platform", email=ada.email, email_verified=True)
    assert client.get("/security/").context["user"].username == "grace"
    assert "Another account is named" in refusal(provider.log_in("platform", subject="s-2"))
    SocialAccount.objects.update(provider="https://former.example.com")
    assert "Another account is named" in refusal(provider.log_in("platform"))
    assert (rights("ada"), is_in(log_in())) == ({"approvers", "auditor", "admin"}, True)


def test_a_name_is_plain_and_stays_as_it_was_first_given(provider):
    provider.log_in("platform", preferred_username="аda")
    provider.log_in("platform", preferred_username="other", email="new@example.com", email_verified=False)
    assert list(User.objects.values_list("username", "email")) == [("grace@example.com", "")]
    nameless = provider.log_in("platform", subject="a|b", preferred_username="<b>\0", email=7)
    assert "can be a user's name" in refusal(nameless)
    assert "printable characters" in refusal(provider.log_in("platform", subject="s" * 200))


def test_a_login_brings_no_edit_from_outside_into_the_policy(site, provider):
    site.user("grace", "owners").delete()
    site.user("ada", "approvers")
    site.user("mallory").groups.add(Group.objects.get(name="approvers"))
    provider.log_in("platform")
    assert current_policy().snapshot.groups == {"approvers": ("ada", "grace")}


def test_an_account_of_the_provider_has_no_other_way_in(site, ada, provider, settings):
    settings.GOVSITE_TOTP_REQUIRED = True
    client = provider.log_in("platform")
    assert (is_in(client), client.get("/security/totp/").url) == (True, "/security/")
    User.objects.filter(username="grace").update(password=ada.password)
    assert "logs in with single sign-on" in log_in("grace", PASSWORD).answer.text
    assert not is_in(site.pages(User.objects.get(username="grace")))
    User.objects.filter(username="grace").update(is_active=False)
    assert "switched off" in refusal(provider.log_in("platform"))


def test_the_host_hands_a_local_account_over(site, ada, provider, settings):
    enrol(before := log_in())
    site.command("signon", "link", "ada", "s-1")
    assert (is_in(before), is_in(log_in()), rights("ada")) == (False, False, set())
    assert is_in(provider.log_in("platform"))
    assert rights("ada") == {"approvers"}
    (row,) = json.loads(site.command("signon", "list", "--json"))
    assert (row["login"], row["issuer"], row["subject"]) == ("sso", provider.url, "s-1")

    site.user("bob")
    with pytest.raises(CommandError, match="already ada"):
        site.command("signon", "link", "bob", "s-1")
    settings.GOVSITE_OIDC = {}
    with pytest.raises(CommandError, match="not set up"):
        site.command("signon", "link", "bob", "s-2")


def test_groups_can_be_in_another_claim_or_only_in_the_user_info(provider, settings):
    for name, claims in (
        ("a.b", {"a": {"b": ["platform"]}}),
        ("https://a.example/g", {"https://a.example/g": "platform"}),
    ):
        provider.configure(settings, GROUPS_CLAIM=name)
        assert is_in(provider.log_in(**claims))
    provider.faults["/userinfo"] = lambda info: info | {name: ["finance"]}
    provider.log_in()
    assert "payers" in rights()


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider):
    import flask

    provider.set("s-1", "platform")
    client, other, sent = visitor(), visitor(), {}
    provider.faults["/oauth2/token"] = lambda tokens: sent.update(flask.request.form) or tokens
    address = client.get("/login/sso/").url
    back = provider.callback(address, sub="s-1")
    other.answer = other.get(back)
    assert "another browser" in refusal(other)
    assert [client.get(back).status_code for _ in range(2)] == [302, 403]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).rstrip(b"=")
    assert parse_qs(urlsplit(address).query)["code_challenge"] == [challenge.decode()]

    address = other.get("/login/sso/").url
    state = parse_qs(urlsplit(address).query)["state"][0]
    other.answer = other.get("/login/sso/callback/", {"state": state, "error": "<b>denied"})
    assert "did not log you in" in refusal(other)
    assert "&lt;b&gt;denied" in other.answer.text


def with_claims(**claims):
    def fault(tokens):
        real = jwt.decode(tokens["id_token"], options={"verify_signature": False})
        return tokens | {"id_token": jwt.encode(real | claims, "a synthetic key of thirty-two bytes")}

    return fault


@pytest.mark.slow
def test_a_faulty_provider_logs_nobody_in_and_the_page_says_why(provider, settings, caplog):
    for path, fault, why in (
        (DISCOVERY, lambda document: document | {"issuer": "https://example.com"}, "calls itself"),
        (DISCOVERY, lambda document: [], "cannot be read"),
        ("/oauth2/token", lambda tokens: {"access_token": tokens["access_token"]}, "gave no ID token"),
        ("/oauth2/token", with_claims(aud="another"), "for another client"),
        ("/oauth2/token", with_claims(iss="https://example.com"), "from another issuer"),
        ("/oauth2/token", with_claims(exp=1), "has expired"),
        ("/oauth2/token", with_claims(nonce="another"), "for another login"),
        ("/oauth2/token", with_claims(azp="another"), "for another login"),
        ("/userinfo", lambda info: info | {"sub": "s-2"}, "about someone else"),
    ):
        provider.faults.clear()
        provider.faults[path] = fault
        assert why in refusal(provider.log_in("platform"))
    provider.configure(settings, CLIENT_SECRET="a-wrong-secret")
    assert "GOVSITE_OIDC_CLIENT_SECRET" in refusal(provider.log_in("platform"))
    assert "a-wrong-secret" not in caplog.text
    assert not User.objects.exists()


def test_a_provider_with_https_may_name_no_endpoint_without_it(provider, settings, monkeypatch):
    from gateway.signon.oidc import OpenIDConnectProvider

    issuer = provider.url.replace("http:", "https:")
    settings.GOVSITE_OIDC |= {"issuer": issuer}
    monkeypatch.setattr(OpenIDConnectProvider, "server_url", provider.url + DISCOVERY)
    provider.faults[DISCOVERY] = lambda document: document | {"issuer": issuer}
    assert "without https" in refusal(provider.log_in("platform"))
