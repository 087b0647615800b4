from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone
from oauth2_provider.models import Grant

from gateway.identity import consents
from gateway.models import Agent, Consent, Key
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from tests.admin.conftest import Admin
from tests.oauth.apps import CALLBACK, VERIFIER, App, query_of


@pytest.fixture
def app(site, ada):
    """These need no server."""
    return App(site, "http://localhost", redirect_uris=[CALLBACK, "http://127.0.0.1:1/cb"])


def test_the_metadata_gives_the_public_address_whatever_the_host(site, settings):
    public = settings.GOVSITE_PUBLIC_URL = "https://govsite.example.com"
    client = Client(headers={"host": "localhost"})
    for path in ("/mcp", "/mcp/", ""):
        resource = client.get(f"/.well-known/oauth-protected-resource{path}").json()
        assert (resource["resource"], resource["authorization_servers"]) == (f"{public}/mcp", [public])
    server = client.get("/.well-known/oauth-authorization-server").json()
    assert (server["issuer"], server["token_endpoint"]) == (public, f"{public}/oauth/token/")
    assert server["code_challenge_methods_supported"] == ["S256"]
    challenge = site.caller(key="wrong").post("tools/list").headers["www-authenticate"]
    assert f'resource_metadata="{public}/.well-known/oauth-protected-resource/mcp"' in challenge


def test_a_consent_is_a_logged_policy_version_and_a_refusal_is_none(site, ada, app):
    version = current_policy().version
    refused = query_of(app.allow(ada, decision="cancel")["Location"])
    assert refused == {"error": "access_denied", "state": "s 1", "iss": app.url}
    assert current_policy().version == version

    answer = query_of(app.allow(ada, scope="write:commitment")["Location"])
    assert (answer["state"], answer["iss"]) == ("s 1", app.url)
    assert app.redeem(answer["code"])["scope"] == "mcp"
    entry, [key] = site.entries()[-1], current_policy().snapshot.keys.values()
    assert (entry["actor"], entry["policy"]) == ("web:ada", version + 1)
    assert entry["summary"] == "Let a client at https://app.example.com act as writer for ada"
    assert (key.agent, key.person, key.client) == ("writer", "ada", app.id)
    assert round((key.expires_at - timezone.now()) / timedelta(days=1)) == 90
    assert drift() == []


@pytest.mark.slow
def test_a_person_gets_only_the_agents_that_the_policy_gives_their_groups(site, ada, app):
    guest, admin = site.user("guest", "guests"), site.user("root", admin=True)
    # Edits from outside grant nothing.
    guest.groups.add(Group.objects.get(name="staff"))
    Agent.objects.filter(name="writer").update(used_by=["guests"])
    offered = {user.username: [row[0] for row in app.ask(user).context["agents"]] for user in (ada, guest, admin)}
    assert offered == {"ada": ["reader", "writer"], "guest": ["reader"], "root": []}
    for user, agent in ((guest, "writer"), (admin, "reader"), (ada, ""), (ada, "\0")):
        assert app.allow(user, agent).status_code == 403
    stranger = Client(headers=app.headers, enforce_csrf_checks=True)
    assert stranger.get(app.path())["Location"].startswith("/login/?next=")
    stranger.cookies = site.pages(ada).cookies
    assert stranger.post(app.path(), {"agent": "writer", "decision": "allow"}).status_code == 403
    assert not Consent.objects.exists() and not Grant.objects.exists()


@pytest.mark.slow
def test_a_faulty_request_gets_a_page_and_neither_a_code_nor_a_redirect(ada, app):
    for changes, error in (
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain", "code_challenge": VERIFIER[:43]}, "invalid_request"),
        ({"code_challenge": "é" * 200}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": None}, "invalid_target"),
        ({"resource": app.url}, "invalid_target"),
        ({"resource": f"{app.url}/mcp/more"}, "invalid_target"),
        ({"resource": [f"{app.url}/mcp", "https://other.example/mcp"]}, "invalid_target"),
        ({"client_id": "unknown"}, None),
        ({"client_id": "\0"}, None),
        ({"state": ["a", "b"]}, None),
        ({"redirect_uri": f"{CALLBACK}/more"}, None),
        ({"redirect_uri": "http://127.0.0.1:other.example/cb"}, None),
        ({"redirect_uri": "http://127.0.0.1:99999/cb"}, None),
        ({"redirect_uri": "https://app.example.com:99999/callback"}, None),
        ({"redirect_uri": None}, None),
    ):
        page = app.allow(ada, **changes)
        assert page.status_code == 400, changes
        back = query_of(page.context.get("back") or "")
        assert (back.get("error"), back.get("iss")) == (error, error and app.url), changes
    assert not Consent.objects.exists()
    assert app.code(ada, redirect_uri="http://127.0.0.1:54321/cb", resource="HTTP://LOCALHOST/mcp/")
    assert Grant.objects.get().resource == ["http://localhost/mcp"]


def test_consents_are_renewed_in_place_and_limited_in_number(site, ada, app, monkeypatch):
    monkeypatch.setattr(consents, "MOST_CONSENTS", 1)
    app.code(ada), app.code(ada)
    assert len(current_policy().snapshot.keys) == 1
    assert "Revoke one first" in app.allow(ada, "reader").text
    with governed_change("test"):
        Key.objects.update(expires_at=timezone.now())
    assert "expired" in site.pages(ada).get("/oauth/consents/").text
    app.code(ada, "reader")
    assert [key.agent for key in current_policy().snapshot.keys.values()] == ["reader"]


def test_who_may_use_an_agent_is_exported_diffed_and_edited_like_the_rest_of_the_policy(site, ada):
    site.apply(agents={"writer": {"used_by": ["staff"]}}, tools={"put": {"self_approval": True}})
    exported = site.folder / "exported.yaml"
    exported.write_text(site.command("policy", "export"))
    assert "used_by: [staff]" in exported.read_text() and "self_approval: true" in exported.read_text()
    admin, writer = Admin(site, site.user("root", admin=True)), Agent.objects.get(name="writer")
    assert "no group named stuff" in admin.save(writer, used_by="stuff").text
    admin.save(writer, used_by="guests")
    assert not current_policy().may_use("ada", "writer")
    assert "used_by" in site.command("policy", "diff", exported)
