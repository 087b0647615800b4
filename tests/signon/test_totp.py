import copy
import json
from datetime import timedelta
from urllib.parse import quote

import pytest
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.management import CommandError
from django.utils import timezone

from gateway.models import CodeGuard
from gateway.models.sealing import unseal
from tests.rig.site import PASSWORD
from tests.signon.people import (
    changes,
    code,
    enrol,
    is_in,
    log_in,
    offered_secret,
    recovery_codes,
    socket_opens,
    visitor,
)

WAYS_IN = ("/", "/admin/", "/admin/login/", "/oauth/consents/", "/oauth/authorize/?client_id=c&state=a%20b")


def give(typed, client=None):
    client = client or log_in()
    client.answer = client.post("/login/code/", {"code": typed})
    return client


def landing(client, path):
    return client.get(path, follow=True).request["PATH_INFO"]


def test_after_enrolling_a_password_alone_opens_nothing(site, ada):
    secret, _ = enrol(log_in())
    client = log_in(next=WAYS_IN[-1])
    assert client.answer.url == "/login/code/"
    assert {landing(client, path) for path in WAYS_IN[:-1]} == {"/login/"}
    assert not socket_opens(site, client)
    client.post("/admin/login/", {"username": "ada", "password": PASSWORD})
    assert client.post("/login/code/", {"credential": "{}"}).url == "/login/code/"
    for wrong in ("", "abc", "٣٣٣٣٣٣", "\0", code(secret, 5)):
        assert not is_in(give(wrong, client))

    assert give(code(secret, 1), client).answer.url == WAYS_IN[-1]
    assert client.get("/admin/").status_code == 200
    assert socket_opens(site, client)


def test_enrolling_ends_every_session_that_gave_no_code(site, ada):
    here, elsewhere, thief = log_in(), log_in(), visitor()
    thief.cookies = copy.deepcopy(here.cookies)
    enrol(here)
    assert not socket_opens(site, elsewhere)
    assert [is_in(client) for client in (here, elsewhere, thief, site.pages(ada))] == [True, False, False, False]


def test_a_code_works_once_in_whichever_process(ada):
    secret, (spare, *_) = enrol(log_in())
    for typed in (code(secret, 1), spare):
        assert is_in(give(typed))
        cache.clear()
        assert not is_in(give(f"{typed[:3]} {typed[3:]}"))


def test_wrong_codes_from_any_address_close_the_account_for_longer_each_time(ada):
    _, (spare, *_) = enrol(log_in())
    for n in range(5):
        give("000000x", log_in(client=visitor(REMOTE_ADDR=f"192.0.2.{n}")))
    assert "Try again in 1 minute." in give(spare).answer.text

    CodeGuard.objects.update(closed_until=timezone.now())
    give("000000x")
    assert "Try again in 2 minutes." in give(spare).answer.text
    # Set by a clock that was ahead.
    CodeGuard.objects.update(closed_until=timezone.now() + timedelta(days=30))
    give("000000x")
    assert "Try again in 4 minutes." in give(spare).answer.text
    CodeGuard.objects.update(closed_until=timezone.now() - timedelta(seconds=1))
    assert is_in(give(spare))
    assert CodeGuard.objects.get().failures == 0


def test_no_secret_is_stored_unencrypted(site, ada):
    def stored():
        sessions = [session.get_decoded() for session in Session.objects.all()]
        return json.dumps([sessions, list(Authenticator.objects.values_list("data")), site.entries()])

    client = log_in()
    secret = offered_secret(client.get("/security/totp/"))
    assert offered_secret(client.post("/security/totp/", {"code": "wrong"})) == secret
    assert secret not in stored()
    assert not Authenticator.objects.exists()
    client.post("/security/totp/", {"code": code(secret)})
    assert secret not in stored()
    assert unseal(Authenticator.objects.get(type="recovery_codes").data["seed"]) not in stored()


def test_codes_under_another_key_are_refused_with_the_remedy(ada, settings):
    secret, _ = enrol(log_in())
    settings.GOVSITE_ENCRYPTION_KEY = Fernet.generate_key().decode()
    assert "govsite signon reset" in give(code(secret, 1)).answer.text


def test_recovery_codes_are_shown_once_and_new_ones_replace_them(site, ada):
    _, old = enrol(client := log_in())
    assert (len(set(old)), recovery_codes(client.get("/security/recovery-codes/"))) == (10, [])
    new = recovery_codes(client.post("/security/recovery-codes/new/", follow=True))
    assert (is_in(give(old[0])), is_in(give(new[0]))) == (False, True)
    assert "9 recovery codes left" in client.get("/security/").text
    words = ["totp_added", "recovery_codes_added", "recovery_codes_added", "recovery_code_used"]
    assert changes(site) == [("web:ada", word) for word in words]


def test_changing_the_second_factor_takes_the_password_again(site, ada):
    assert landing(site.pages(ada), "/security/totp/") == "/security/confirm/"
    secret, _ = enrol(first := log_in())
    client = give(code(secret, 1))
    assert client.post("/security/recovery-codes/new/").url.startswith("/security/confirm/")
    confirm = client.post("/security/totp/remove/").url
    assert client.post(confirm, {"password": "wrong"}).status_code == 200
    assert Authenticator.objects.count() == 2

    assert client.post(confirm, {"password": PASSWORD}).url == "/security/"
    assert (is_in(client), is_in(first), is_in(log_in())) == (True, False, True)
    assert changes(site)[-1] == ("web:ada", "totp_removed")


def test_guessing_the_password_to_confirm_meets_the_lock_out(site, ada):
    client = site.pages(ada)
    statuses = [client.post("/security/confirm/", {"password": word}).status_code for word in [*"abcde", PASSWORD]]
    assert statuses == [200, 200, 200, 200, 429, 429]


def test_where_it_is_required_a_session_can_only_enrol(site, ada, settings):
    client = log_in()
    settings.GOVSITE_TOTP_REQUIRED = True
    assert {landing(client, path) for path in (*WAYS_IN, "/password/")} == {"/security/totp/"}
    assert client.post("/pause/").url.startswith("/security/totp/")
    assert not socket_opens(site, client)

    form = client.get(WAYS_IN[-1]).url
    done = client.post(form, {"code": code(offered_secret(client.get(form)))}, follow=True)
    assert f'href="{WAYS_IN[-1].replace("&", "&amp;")}">Continue' in done.text
    assert socket_opens(site, client)
    elsewhere = client.get(f"/security/recovery-codes/?next={quote('https://example.com/')}")
    assert 'href="/security/">Continue' in elsewhere.text


def test_the_host_resets_a_lost_device_and_ends_its_sessions(site, ada):
    dormant = log_in()
    enrol(lost := log_in())
    assert json.loads(site.command("signon", "list", "--json"))[0]["login"] == "password+totp"
    assert "Password and authenticator app" in lost.get(f"/admin/auth/user/{ada.pk}/change/").text
    site.command("signon", "reset", "ada")
    assert (is_in(lost), is_in(dormant), is_in(log_in()), Authenticator.objects.count()) == (False, False, True, 0)
    actor, change = changes(site)[-1]
    assert (actor[:5], change) == ("host:", "totp_removed")
    for name, why in (("ada", "no authenticator app"), ("nobody", "no user named")):
        with pytest.raises(CommandError, match=why):
            site.command("signon", "reset", name)


def test_none_of_the_other_pages_of_allauth_exist(site, ada):
    client = site.pages(ada)
    paths = ("/accounts/signup/", "/accounts/login/", "/signup/", "/admin/mfa/authenticator/", "/admin/socialaccount/")
    assert {client.get(path).status_code for path in paths} == {404}
    assert client.get("/login/sso/").url == "/login/"
    assert "single sign-on" not in visitor().get("/login/").text
