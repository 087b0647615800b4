"""Several processes of one client hold the same refresh token."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import pytest
from oauth2_provider.models import AccessToken, RefreshToken

from gateway.registry.in_force import current_policy
from tests.oauth.apps import App
from tests.oauth.test_tokens import REFUSED, SERVED, let_pass


@pytest.fixture
def unserved(site, ada):
    return App(site, "http://localhost")


def test_both_go_on_each_with_tokens_of_its_own(site, ada, app):
    shared = app.connect(ada)
    ahead = app.refresh(app.refresh(shared))
    lines = [ahead, app.refresh(shared), app.refresh(shared)]
    stored = str([list(model.objects.values()) for model in (AccessToken, RefreshToken)])
    secrets = {tokens[kind][-64:] for tokens in lines for kind in ("access_token", "refresh_token")}
    assert len([secret for secret in secrets if secret not in stored]) == 6
    assert [app.statuses(tokens) for tokens in lines] == [SERVED] * 3
    let_pass(timedelta(hours=1))
    lines = [app.refresh(tokens) for tokens in lines]
    assert [(app.statuses(tokens), tokens["scope"]) for tokens in lines] == [(SERVED, "mcp")] * 3

    assert app.refresh(shared)["error"] == "invalid_grant"
    assert [app.statuses(tokens) for tokens in lines] == [REFUSED] * 3


def test_the_window_is_30_seconds_from_the_first_use(ada, unserved):
    shared = unserved.connect(ada)
    unserved.refresh(shared)
    let_pass(timedelta(seconds=15))
    assert "access_token" in unserved.refresh(shared)
    let_pass(timedelta(seconds=15))
    assert unserved.refresh(shared)["error"] == "invalid_grant"
    assert not current_policy().snapshot.keys


def test_another_client_has_no_window(site, ada, unserved):
    shared = unserved.connect(ada)
    unserved.refresh(shared)
    assert App(site, "http://localhost").refresh(shared)["error"] == "invalid_grant"
    assert not current_policy().snapshot.keys


def test_the_window_gives_no_other_audience_and_nothing_without_the_consent(site, ada, unserved):
    shared = unserved.connect(ada)
    unserved.refresh(shared)
    unserved.refresh(shared)
    assert [row.resource for row in AccessToken.objects.all()] == [["http://localhost/mcp"]] * 2
    site.command("keys", "revoke", shared["refresh_token"])
    assert unserved.refresh(shared)["error"] == "invalid_grant"


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_the_window_does_not_undo_a_revocation(ada, unserved, kind):
    other_login, shared = unserved.connect(ada), unserved.connect(ada)
    one, two = unserved.refresh(shared), unserved.refresh(shared)
    unserved.post("revoke", token=one[kind])
    assert [unserved.refresh(tokens).get("error") for tokens in (one, shared, two)] == ["invalid_grant"] * 3
    assert AccessToken.objects.count() == 1
    assert "access_token" in unserved.refresh(other_login)


def test_revoking_a_spent_token_closes_its_window_and_spares_its_successor(ada, unserved):
    spent = unserved.connect(ada)
    successor = unserved.refresh(spent)
    unserved.post("revoke", token=spent["refresh_token"])
    assert "access_token" in unserved.refresh(successor)
    assert unserved.refresh(spent)["error"] == "invalid_grant"


@pytest.mark.slow
def test_refreshes_at_the_same_moment_on_two_gateway_processes_all_go_on(site, ada, app):
    def refresh(url, tokens):
        form = {"grant_type": "refresh_token", "client_id": app.id, "refresh_token": tokens["refresh_token"]}
        together.wait()
        return httpx2.post(f"{url}/oauth/token/", data=form, timeout=60, trust_env=False).json()

    urls, together = [app.url, site.spawn().url] * 3, threading.Barrier(6, timeout=60)
    with ThreadPoolExecutor(6) as threads:
        lines = list(threads.map(refresh, urls, [app.connect(ada)] * 6))
        let_pass(timedelta(hours=1))
        lines = list(threads.map(refresh, reversed(urls), lines))
    assert [app.statuses(tokens) for tokens in lines] == [SERVED] * 6
