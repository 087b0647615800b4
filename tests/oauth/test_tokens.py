import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.db.models import F
from django.utils import timezone
from oauth2_provider.models import AccessToken, Grant, RefreshToken

from gateway.identity.keys import key_digest
from gateway.identity.tokens import key_named_by
from gateway.models import Consent
from gateway.oauth.validator import REUSE_WINDOW
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.jobs import periodic
from tests.oauth.apps import App

SERVED, REFUSED = {200}, {401}


def let_pass(time):
    """For the refresh tokens that have been spent."""
    RefreshToken.objects.update(revoked=F("revoked") - time)


def test_a_token_is_its_agents_credential_and_the_log_names_the_person(site, ada, app):
    tokens = app.connect(ada, "reader")
    caller = app.caller(tokens)
    assert caller.tools() == site.caller("reader").tools()
    assert "Unknown tool" in caller.call("put", key="a", value=1)["error"]["message"]
    assert caller.call("echo", text="hello").verdict == "allow"
    logged = site.entries(kind="call") + site.entries(kind="outcome")
    assert [(entry["agent"], entry["person"]) for entry in logged] == [("reader", "ada")] * 3
    launch = caller.http.post(f"{app.url}/api/runs", json={})
    assert launch.status_code == 401

    stronger = key_named_by(app.connect(ada, "writer")["access_token"])
    moved = tokens["access_token"].replace(key_named_by(tokens["access_token"]), stronger)
    for secret in (moved, tokens["refresh_token"], app.code(ada)):
        assert app.statuses({"access_token": secret}) == REFUSED
    renewed = app.refresh(tokens, consent=stronger, user="other", scope="more")
    assert "put" not in app.caller(renewed).tools()


def test_a_token_for_another_audience_for_none_or_past_its_time_gets_401(ada, app):
    tokens, own = app.connect(ada, resource=f"{app.url}/mcp/"), f"{app.url}/mcp"
    for audiences in ([], ["https://other.example/mcp"], [app.url], [f"{own}/"], [own, "https://other.example/mcp"]):
        AccessToken.objects.update(resource=[own])
        assert app.statuses(tokens) == SERVED
        AccessToken.objects.update(resource=audiences)
        assert app.statuses(tokens) == REFUSED, audiences
    AccessToken.objects.update(resource=[own])
    caller = app.caller(tokens)
    assert caller.http.post(f"{own}/", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).status_code == 200
    assert caller.http.post(own, headers={"host": "localhost"}).status_code == 401
    AccessToken.objects.update(expires=timezone.now())
    assert app.statuses(tokens) == REFUSED
    assert app.statuses(app.refresh(tokens)) == SERVED


@pytest.mark.slow
def test_a_code_works_once_for_its_own_client_with_its_verifier(site, ada):
    app, other = App(site, "http://localhost"), App(site, "http://localhost")
    code = app.code(ada)
    for changes, error in (
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"client_id": other.id}, "invalid_grant"),
        ({"client_id": "unknown"}, "invalid_client"),
        ({"client_id": "\0"}, "invalid_request"),
        ({"redirect_uri": "https://other.example/"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"grant_type": "openid"}, "unsupported_grant_type"),
    ):
        assert app.redeem(code, **changes).get("error") == error, changes
    assert app.redeem(Grant.objects.get().code).get("error") == "invalid_grant"
    tokens = app.redeem(code, resource="http://localhost/mcp/")
    assert other.refresh(tokens)["error"] == app.redeem(code)["error"] == "invalid_grant"
    late = app.code(ada)
    Grant.objects.update(expires=timezone.now())
    assert app.redeem(late)["error"] == "invalid_grant"

    stored = str([list(model.objects.values()) for model in (Grant, AccessToken, RefreshToken)] + site.entries())
    for secret in (late, tokens["access_token"], tokens["refresh_token"]):
        assert secret[-64:] not in stored and key_digest(secret) in stored
    site.command("backup", site.folder / "backup")
    saved = gzip.decompress((site.folder / "backup").read_bytes()).decode()
    assert app.id in saved and key_digest(tokens["refresh_token"]) not in saved

    AccessToken.objects.update(expires=timezone.now() - timedelta(days=30))
    assert app.refresh(tokens)["error"] == "invalid_grant"
    periodic.do_what_is_due()
    assert not any(model.objects.exists() for model in (Grant, AccessToken, RefreshToken))


def test_a_refresh_replaces_both_tokens_and_late_reuse_revokes_the_consent(site, ada, app):
    first = app.connect(ada)
    assert app.statuses(first) == SERVED
    second = app.refresh(first)
    assert (app.statuses(first), app.statuses(second)) == (REFUSED, SERVED)
    let_pass(REUSE_WINDOW)
    assert app.refresh(first)["error"] == "invalid_grant"
    assert (app.statuses(second), app.refresh(second)["error"]) == (REFUSED, "invalid_grant")
    assert "spent refresh token" in site.entries(kind="policy")[-1]["summary"]
    assert not current_policy().snapshot.keys


def test_of_simultaneous_uses_of_a_code_one_succeeds(site, ada):
    def redeem(code):
        with closing(connection):
            return app.redeem(code).get("error", "")

    app = App(site, "http://localhost")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(redeem, [app.code(ada)] * 4)) == ["", *["invalid_grant"] * 3]
    assert AccessToken.objects.count() == 1


@pytest.mark.slow
def test_a_client_revokes_its_own_tokens_and_no_others(site, ada, app):
    for kind in ("access_token", "refresh_token"):
        tokens = app.connect(ada)
        App(site).post("revoke", token=tokens[kind])
        assert app.statuses(tokens) == SERVED
        assert app.post("revoke", token=tokens[kind]).status_code == 200
        assert (app.statuses(tokens), app.refresh(tokens)["error"]) == (REFUSED, "invalid_grant")
    assert len(current_policy().snapshot.keys) == 1


def test_the_host_revokes_a_consent_by_a_leaked_token(site, ada):
    token = App(site, "http://localhost").connect(ada)["refresh_token"]
    assert site.command("keys", "revoke", token) == f"{key_named_by(token)} is revoked.\n"
    assert not current_policy().snapshot.keys


def test_losing_the_group_the_account_or_the_consent_holds_from_the_next_call(site, ada, app):
    def listed():
        [key] = json.loads(site.command("keys", "list", "--json"))
        return key["person"], key["state"]

    def cut_off():
        return (app.statuses(tokens), app.refresh(tokens).get("error")) == (REFUSED, "invalid_grant")

    staff, tokens = Group.objects.get(name="staff"), app.connect(ada)
    assert app.statuses(tokens) == SERVED
    with governed_change("test"):
        ada.groups.remove(staff)
    assert cut_off() and listed() == ("ada", "suspended")
    with governed_change("test"):
        ada.groups.add(staff)
    assert app.statuses(tokens) == SERVED

    # Even from outside, which the policy does not see.
    ada.is_active = False
    ada.save()
    assert cut_off()
    ada.is_active = True
    ada.save()

    form, other = {"key": Consent.objects.get().key_id}, site.pages(site.user("bob", "staff"))
    assert "no such connected app" in other.post("/oauth/consents/", form, follow=True).text
    assert "Example app" not in other.get("/oauth/consents/").text
    code = app.code(ada)
    assert app.statuses(tokens) == SERVED
    site.pages(ada).post("/oauth/consents/", form)
    assert cut_off() and listed() == ("ada", "revoked")
    assert app.redeem(code).get("error") == "invalid_grant"
    assert site.entries(kind="policy")[-1]["actor"] == "web:ada"
