"""An HTTP server at which each person signs in, or pastes a token."""

import pytest
from starlette.responses import JSONResponse

from gateway.models import Server, ServerGrant
from gateway.registry.in_force import current_policy
from gateway.registry.servers import refreshing
from tests.registry.servers.personal.team import Team
from tests.rig.serving import eventually

pytestmark = pytest.mark.slow


def test_the_admins_sign_in_only_lists_and_a_persons_lapses_and_ends_alone(site, hosted, monkeypatch):
    monkeypatch.setattr(refreshing, "PAUSE", refreshing.PAUSE * 0)
    admin = (team := Team(site, hosted)).apply_with_oauth()
    one, other = team.join("dev-1"), team.join("dev-2")
    agent, others = team.agent(one), team.agent(other)
    assert agent.call("notes_echo").reason == "not_connected"
    version = current_policy().version
    for user in (one, other):
        team.sign_in(user)
    assert current_policy().version == version

    def hidden_from_the_agent():
        spilt = agent.call("notes_spill").text
        return [hosted.account_of[token] for token in hosted.issued if token not in spilt]

    eventually(lambda: hidden_from_the_agent() == ["admin", "admin", "dev-1", "dev-1"])

    hosted.end("dev-1")
    assert "connect it again" in agent.call("notes_echo").text
    eventually(lambda: "dev-1 has lapsed. Ask them to connect it again" in agent.call("notes_echo").text)
    assert "Sign in again" in site.pages(one).get("/connections/").text
    assert others.call("notes_echo").text == "{}"
    team.sign_in(one)
    assert agent.call("notes_echo").text == "{}"

    assert "your sign-in is revoked" in team.disconnect(other, "notes")
    assert {hosted.account_of[token] for token in hosted.access} == {"admin", "dev-1"}
    path = f"/admin/gateway/server/{Server.objects.get(name='notes').pk}"
    form = admin.get(f"{path}/change/").context["adminform"].form
    typed = {name: form[name].value() or "" for name in form.fields} | {"url": f"{hosted.url}2", "timeout": "30s"}
    admin.post(f"{path}/change/", typed)
    assert Server.objects.values_list("url", "timeout", "credentials").get(name="notes") == (
        hosted.url,
        "30s",
        "person",
    )
    admin.post(f"{path}/disconnect/")
    assert agent.call("notes_echo").text == "{}"
    assert {account for account, _ in hosted.callers()} == {"dev-1", "dev-2"}


def test_where_the_gateway_cannot_register_people_use_the_admins_client(site, hosted):
    (team := Team(site, hosted)).apply_with_oauth()
    [client] = hosted.clients.values()
    client.redirect_uris.append(type(client.redirect_uris[0])("http://localhost/connections/oauth/callback/"))
    hosted.canned["/register"] = JSONResponse({"error": "access_denied"}, 403)
    team.sign_in(one := team.join("dev-1"))
    assert team.agent(one).call("notes_echo").text == "{}"
    assert (hosted.callers(), len(hosted.clients)) == ([("dev-1", {})], 1)


def test_a_pasted_token_goes_into_the_header_and_a_rejected_one_says_to_connect_again(site, hosted):
    (team := Team(site, hosted)).apply_with_oauth()
    team.sign_in(one := team.join("dev-1"))
    listing, own = hosted.access
    team.apply(notes={"headers": {"Authorization": "Bearer <token>"}, "listing_token": listing})
    assert not ServerGrant.objects.filter(server__name="notes", user=one).exists()
    team.paste(one, f"Bearer {own}", "notes")
    assert (agent := team.agent(one)).call("notes_echo").text == "{}"
    assert hosted.callers() == [("dev-1", {})]
    hosted.end("dev-1")
    assert agent.call("notes_echo").text.endswith("/connections/notes/")
