"""Providers that differ from the SDK's, each in a way that a real one does."""

from urllib.parse import parse_qsl

import pytest
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import JSONResponse

from gateway.models import ServerGrant
from gateway.models.sealing import seal, unseal
from gateway.upstreams.http.bearer import NoToken
from gateway.upstreams.oauth.offline import offline_parameters
from gateway.upstreams.oauth.provider import find_provider
from gateway.upstreams.target import Target
from tests.registry.servers.sign_in.test_connecting import ISSUER, RESOURCE, SECRET
from tests.registry.servers.sign_in.test_tokens import HOUR, fetch
from tests.servers.hosted import SCOPE

BASIC, POST = "client_secret_basic", "client_secret_post"
WARNING = "gave no refresh token"


def own_client(hosted, method=BASIC):
    """What the admin types, for a client that was made at the provider."""
    hosted.clients["sample"] = OAuthClientInformationFull(
        client_id="sample",
        client_secret=SECRET,
        token_endpoint_auth_method=method,
        scope=SCOPE,
        redirect_uris=["http://localhost/admin/gateway/server/connected/"],
    )
    return {"client_id": "sample", "client_secret": SECRET}


def forms(hosted, path="/token"):
    return [dict(parse_qsl(each.body)) for each in hosted.received if each.path == path]


def like_google(hosted):
    """A refresh token needs `access_type=offline` and the consent page, which is shown once unless it is asked for."""
    hosted.rotates = False
    hosted.amended[RESOURCE] = {"authorization_servers": [f"{hosted.origin}/"]}
    hosted.amended[ISSUER] = {"registration_endpoint": None, "scopes_supported": ["openid", "email", "profile"]}

    def screen(received):
        if received.path == "/authorize":
            consents = not hosted.issued or received.query.get("prompt") == "consent"
            hosted.gives_refresh_tokens = consents and received.query.get("access_type") == "offline"
        return JSONResponse({}) if '"ping"' in received.body else None

    hosted.screen = screen
    return own_client(hosted)


def test_google_gives_a_refresh_token_at_the_first_sign_in_and_at_later_ones(desk, hosted, clock):
    typed = like_google(hosted)
    for _ in range(2):
        assert WARNING not in desk.come_back(desk.sign_in(**typed))
        clock.ahead = HOUR
        assert fetch() == f"Bearer {hosted.issued[-1]}"
        clock.ahead = 0
    assert len(hosted.refreshes()) == 2


def test_the_admin_can_leave_offline_access_out_and_is_warned_of_a_sign_in_that_will_lapse(desk, hosted):
    typed = like_google(hosted) | {"online": "on"}
    assert WARNING in desk.come_back(desk.sign_in(**typed))
    [asked] = [each.query for each in hosted.received if each.path == "/authorize"]
    assert not {"access_type", "prompt"} & set(asked)
    hosted.lifetime = None
    assert WARNING not in desk.come_back(desk.sign_in(**typed))


@pytest.mark.parametrize(
    ("endpoint", "parameters"),
    [
        ("https://accounts.google.com/o/oauth2/v2/auth", {"access_type": "offline", "prompt": "consent"}),
        ("https://www.dropbox.com/oauth2/authorize", {"token_access_type": "offline"}),
        ("https://login.microsoftonline.com/sample/oauth2/v2.0/authorize", {}),
        ("https://provider.invalid/authorize?prompt=login", {"access_type": "offline"}),
    ],
)
def test_each_provider_is_asked_for_offline_access_in_its_own_way(endpoint, parameters):
    assert offline_parameters(endpoint) == parameters


@pytest.mark.parametrize(
    ("listed", "scope"),
    [
        (["openid"], SCOPE),
        (["offline", "offline_access"], f"{SCOPE} offline_access"),
        (["offline.access"], f"{SCOPE} offline.access"),
        (["api", "refresh_token"], f"{SCOPE} refresh_token"),
    ],
)
@pytest.mark.parametrize("by", [ISSUER, RESOURCE])
def test_a_scope_for_offline_access_is_suggested_only_if_it_is_listed(hosted, by, listed, scope):
    hosted.canned["/mcp"] = JSONResponse({}, 401, {"WWW-Authenticate": f'Bearer scope="{SCOPE}"'})
    hosted.amended[by] = {"scopes_supported": listed}
    assert find_provider(Target("notes", url=hosted.url)).scope == scope


@pytest.mark.parametrize(
    ("needs_id", "status", "error"),
    [(True, 401, "invalid_client"), (False, 400, "invalid_request"), (False, 401, "invalid_client"), (False, 403, {})],
)
def test_a_provider_may_need_or_refuse_client_id_beside_basic(desk, hosted, clock, needs_id, status, error):
    def screen(received):
        if received.path in ("/token", "/revoke") and ("client_id=" in received.body) != needs_id:
            return JSONResponse({"error": error}, status)
        return JSONResponse({}) if received.path == "/revoke" else None

    hosted.screen = screen
    desk.connect(**own_client(hosted))
    hosted.received.clear()
    clock.ahead = HOUR
    assert fetch() == f"Bearer {hosted.issued[2]}"
    assert "its tokens are revoked" in desk.pages.post(f"{desk.path}/disconnect/", follow=True).text
    assert ["client_id" in form for form in forms(hosted) + forms(hosted, "/revoke")] == [needs_id] * 3


def test_a_provider_may_refuse_client_id_for_tokens_and_need_it_to_revoke_them(desk, hosted):
    refusal = JSONResponse({"error": "invalid_request"}, 400)
    hosted.screen = lambda received: refusal if received.path == "/token" and "client_id=" in received.body else None
    desk.connect(**own_client(hosted))
    assert "its tokens are revoked" in desk.pages.post(f"{desk.path}/disconnect/", follow=True).text
    assert not hosted.refresh


@pytest.mark.parametrize(("listed", "taken"), [(BASIC, POST), (POST, BASIC)])
def test_a_provider_may_list_one_method_and_take_only_the_other(desk, hosted, listed, taken):
    hosted.amended[ISSUER] = {"token_endpoint_auth_methods_supported": [listed]}
    desk.connect(**own_client(hosted, taken))


def test_a_wrong_secret_is_reported_after_one_try_of_each_way(desk, hosted):
    query = desk.sign_in(**own_client(hosted) | {"client_secret": "sample-wrong"})
    assert "The provider answered invalid_client" in desk.come_back(query)
    assert len(forms(hosted)) == 3


@pytest.mark.parametrize(("status", "error"), [(400, "invalid_grant"), (500, "invalid_client"), (429, "slow_down")])
def test_a_refresh_token_that_may_be_spent_is_not_sent_in_another_way(desk, hosted, clock, status, error):
    desk.connect(**own_client(hosted))
    hosted.canned["/token"], clock.ahead = JSONResponse({"error": error}, status), HOUR
    with pytest.raises(NoToken):
        fetch()
    assert len(hosted.refreshes()) == 1


def test_stored_tokens_that_name_no_method_are_refreshed(desk, hosted, clock):
    desk.connect(**own_client(hosted))
    stored = unseal(ServerGrant.objects.get().tokens)
    del stored["method"]
    ServerGrant.objects.update(tokens=seal(stored))
    clock.ahead = HOUR
    assert (fetch(), len(hosted.refreshes())) == (f"Bearer {hosted.issued[2]}", 1)
