import json
from urllib.parse import parse_qsl

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError
from django.test import Client
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import JSONResponse, RedirectResponse

from gateway.models import ServerGrant, Tool
from gateway.registry.catalog import record_catalog
from gateway.upstreams.oauth import provider
from gateway.upstreams.oauth.asking import OAuthFault
from gateway.upstreams.target import Target
from tests.registry.servers.sign_in.desk import Desk
from tests.servers.hosted import SCOPE, TOOLS

RESOURCE = "/.well-known/oauth-protected-resource/mcp"
ISSUER = "/.well-known/oauth-authorization-server"
SECRET = "sample client: secret/1"


def paths(hosted):
    return [each.path for each in hosted.received]


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_client_that_the_admin_gives_is_used_and_its_secret_is_hidden(desk, hosted, method):
    hosted.amended[ISSUER] = {"registration_endpoint": None}
    hosted.clients["sample"] = OAuthClientInformationFull(
        client_id="sample",
        client_secret=SECRET,
        token_endpoint_auth_method=method,
        scope=SCOPE,
        redirect_uris=["http://localhost/admin/gateway/server/connected/"],
    )
    refused = desk.submit(client_secret=SECRET)
    assert refused.context["onward"] is None
    assert "sample client" not in refused.text
    query = desk.sign_in(client_id="sample", client_secret=SECRET, method=method)
    assert "sample client" not in str(dict(desk.pages.session))
    assert "is connected" in desk.come_back(query)
    assert sorted(Tool.objects.values_list("name", flat=True)) == sorted(TOOLS)
    [redeemed] = [dict(parse_qsl(each.body)) for each in hosted.received if each.path == "/token"]
    assert (redeemed["resource"], "/register" in paths(hosted)) == (hosted.url, False)


def test_the_admin_is_told_of_new_tools_that_a_serving_gateway_recorded_first(desk):
    query = desk.sign_in()
    record_catalog("notes", [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS], actor="gateway")
    page = desk.come_back(query)
    assert "Tools of notes: 3 switched off." in page
    assert "Switched off: 3 of 3." in page


def test_an_answer_counts_only_in_the_session_that_asked_and_only_once(desk, hosted):
    query, stranger = desk.sign_in(), "not to the sign-in that was last begun"
    assert stranger in desk.come_back(query, desk.site.pages(desk.admin))
    assert stranger in desk.come_back(query | {"state": "é"})
    assert stranger in desk.come_back({"code": query["code"]})
    assert "/token" not in paths(hosted)
    assert "is connected" in desk.come_back(query)
    assert stranger in desk.come_back(query)


def test_a_bad_or_late_answer_redeems_nothing(desk, hosted, clock):
    assert "as its issuer" in desk.come_back(desk.sign_in() | {"iss": f"{hosted.origin}/other"})
    denied = desk.come_back(desk.sign_in() | {"error": "access_denied", "error_description": "<b>No</b>"})
    assert "access_denied: &lt;b&gt;No" in denied
    hosted.amended[ISSUER] = {"authorization_response_iss_parameter_supported": True}
    assert "as its issuer" in desk.come_back({key: value for key, value in desk.sign_in().items() if key != "iss"})
    query, clock.ahead = desk.sign_in(), 601
    assert "took over 10 minutes" in desk.come_back(query)
    assert ("/token" in paths(hosted), ServerGrant.objects.count()) == (False, 0)


def test_a_sign_in_does_not_outlast_the_url_or_the_provider_that_the_admin_saw(desk, hosted):
    assert "names another provider" in desk.submit(issuer=f"{hosted.origin}/other").text
    assert "/register" not in paths(hosted)
    query = desk.sign_in()
    desk.apply(tools=(), url=f"{hosted.origin}/other")
    assert "its URL changed while you signed in" in desk.come_back(query)
    assert not ServerGrant.objects.exists()


def test_only_a_post_by_someone_who_may_change_servers_connects_or_disconnects(desk, hosted):
    desk.connect()
    viewer = desk.site.user("vera")
    viewer.is_staff = True
    viewer.save()
    viewer.user_permissions.add(Permission.objects.get(codename="view_server"))
    pages, forger = desk.site.pages(viewer), Client(enforce_csrf_checks=True, headers={"host": "localhost"})
    forger.cookies = desk.pages.cookies
    for action in ("connect", "disconnect"):
        assert [client.post(f"{desk.path}/{action}/").status_code for client in (pages, forger)] == [403, 403]
    assert pages.get("/admin/gateway/server/connected/").status_code == 403
    assert desk.pages.get(f"{desk.path}/disconnect/").status_code == 405
    assert ServerGrant.objects.count() == 1


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        (RESOURCE, {"resource": "{origin}/mail"}, "not its own address"),
        (ISSUER, {"issuer": "{origin}/other"}, "another issuer"),
        (ISSUER, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (ISSUER, {"token_endpoint": "http://tokens.invalid/"}, "needs HTTPS"),
        (ISSUER, {"authorization_endpoint": "javascript:alert(1)"}, "no OAuth metadata"),
        (ISSUER, {"padding": "x" * 300_000}, "too large"),
    ],
)
def test_unsafe_metadata_is_refused(hosted, path, fields, reason):
    hosted.amended[path] = json.loads(json.dumps(fields).replace("{origin}", hosted.origin))
    with pytest.raises(OAuthFault, match=reason):
        provider.find_provider(Target("notes", url=hosted.url))


@pytest.mark.parametrize("host", ["localhost", "app.localhost.", "127.0.0.2", "[::1]", "0.0.0.0"])
def test_a_remote_server_cannot_point_to_the_gateways_own_host(host):
    with pytest.raises(OAuthFault, match="own host"):
        provider._check_address(f"https://{host}/token", "https://notes.invalid/mcp")


def test_a_secret_in_the_url_never_reaches_the_browser(hosted):
    found = provider.find_provider(Target("notes", url=f"{hosted.url}?key=sample-key", secrets=("sample-key",)))
    assert found.resource == hosted.url
    with pytest.raises(OAuthFault, match="holds a stored secret"):
        provider.find_provider(Target("notes", url=f"{hosted.origin}/sample-key", secrets=("sample-key",)))


def test_a_server_that_describes_no_resource_is_its_own_provider(hosted):
    hosted.canned[RESOURCE] = JSONResponse({}, 404)
    found = provider.find_provider(Target("notes", url=hosted.url))
    assert (found.issuer, found.resource) == (hosted.origin, hosted.url)


def test_a_code_does_not_follow_a_redirect_to_another_origin(desk, hosted):
    hosted.canned["/token"] = RedirectResponse(hosted.origin.replace("127.0.0.1", "localhost") + "/elsewhere")
    assert "answered HTTP 307" in desk.come_back(desk.sign_in())
    assert "/elsewhere" not in paths(hosted)


@pytest.mark.parametrize("by", ["file", "admin"])
def test_the_tokens_last_as_long_as_the_url(desk, hosted, by):
    def save(url, timeout):
        if by == "file":
            return desk.apply(tools=(), url=url, timeout=timeout)
        seen = desk.pages.get(f"{desk.path}/change/").context["adminform"].form["seen"].value()
        typed = {"url": url, "timeout": timeout, "active": "on", "seen": seen}
        return desk.pages.post(f"{desk.path}/change/", typed)["Location"]

    save(f"{hosted.url}?team=a", "60s")
    desk.connect()
    save(f"{hosted.url}?team=a", "30s")
    assert "no change" in desk.site.command("servers", "sync")
    hosted.received.clear()
    save(f"{hosted.url}?team=b", "30s")
    with pytest.raises(CommandError, match=r"HTTP 401.*/admin/gateway/server/ and choose Connect"):
        desk.site.command("servers", "sync")
    assert not any("authorization" in each.headers for each in hosted.received)
    assert (ServerGrant.objects.count(), desk.history()[-1][0]) == (0, "disconnected")


def test_init_says_how_to_connect_and_then_works(site, hosted):
    config = site.folder / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"notes": {"url": hosted.url, "oauth": {}}}}))
    init = ["init", config, "--agent", "cursor", "--user", "alex", "--yes", "--policy", site.folder / "first.yaml"]
    with pytest.raises(CommandError, match=r"(?s)choose Connect.*govsite servers import.*run init again"):
        site.command(*init)
    site.command("servers", "import", config)
    Desk(site, hosted).connect()
    site.command(*init)
    assert Tool.objects.filter(active=True).count() == len(TOOLS)
    assert json.loads(site.command("servers", "list", "--json"))[0]["oauth"] == "connected"
