"""Each address that takes a POST. A new one fails here until it is listed with what makes it safe."""

from collections import defaultdict

from django.test import RequestFactory
from django.urls import resolve

from evals.benchmarks.addresses import addresses
from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.site import site as admin_site
from gateway.models import Allowance, Key, Run
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals.allowances import give
from gateway.web.forms import sends
from tests.oauth.apps import App
from tests.rig.forms import Page
from tests.rig.site import PASSWORD

# These answer a change with a redirect or a SecretPage, and so act once. Each with what ties it to its page.
ONCE = {
    **dict.fromkeys(("approval", "approvals", "edit"), "the ballot"),
    **dict.fromkeys(("end", "rollback", "settle"), "on_screen"),
    **dict.fromkeys(("allowance", "revoke_own_key", "oauth_consents"), "the id of what it ends"),
    **dict.fromkeys(("own_keys", "oauth_authorize", "password_change"), "its fields say it all"),
    **dict.fromkeys(("logout", "evals:start"), "it shows nothing to go by"),
    "accept": "the pin",
    "connection": "the owner and the server's address",
}
REPEATABLE = {
    "pause": "it names the state that it wants, and Resume has on_screen",
    **dict.fromkeys(("login", "account_login", "account_reauthenticate"), "a second proof replaces the first"),
    **dict.fromkeys(("mfa_authenticate", "mfa_activate_totp"), "a code works once"),
    "mfa_deactivate_totp": "on_screen",
    **{f"mfa_{verb}_recovery_codes": "one set works at a time, and the last is shown" for verb in ("generate", "view")},
}
ONLY_LOOK = {"trial", "suggestions", "audit_verify", "evals:save", "mfa_index", "sso", "sso_callback"}
FOR_PROGRAMS = {"oauth_register", "oauth_token", "oauth_revoke"}

DJANGOS_VIEWS = {"changelist", "add", "change", "delete", "history"}
OTHER_ADMIN_VIEWS = {
    "auth_user_password_change",
    *(f"gateway_server_{name}" for name in ("connect", "connected", "disconnect")),
}
BOUND_ACTIONS = {"activate", "delete_selected", "rotate", "sync", "accept_change", "accept_instructions"}
STOPPING_ACTIONS = {"switch_off", "revoke"}


def test_each_route_that_takes_a_post_is_accounted_for(site):
    site.apply()
    root = site.user("root", admin=True)
    client, found = site.pages(root), defaultdict(set)
    paths = addresses(defaultdict(lambda: "1", suffix="csv"))
    # A view that limits its methods says which it takes. Any other takes a POST.
    for name, path in paths.items():
        allowed = client.generic("PATCH", path).get("Allow", "POST")
        if "POST" in allowed:
            found[hasattr(resolve(path).func, "repeatable")].add(name)
    assert found[False] == {*ONCE, *ONLY_LOOK, *FOR_PROGRAMS}
    assert found[True] == set(REPEATABLE)


def test_each_admin_page_and_action_is_accounted_for(site):
    request = RequestFactory().get("/")
    request.user = site.user("root", admin=True)
    views, bound, stopping, ungoverned = set(), set(), set(), set()
    for pages in admin_site._registry.values():
        prefix = f"{pages.opts.app_label}_{pages.opts.model_name}_"
        views |= {
            url.name for url in pages.get_urls() if url.name and url.name.removeprefix(prefix) not in DJANGOS_VIEWS
        }
        if isinstance(pages, GovernedAdmin):
            for action in pages.get_actions(request):
                (stopping if action in pages.stopping_actions else bound).add(action)
        elif any(may(request) for may in (pages.has_add_permission, pages.has_delete_permission)):
            ungoverned.add(pages.opts.model_name)
    assert (views, bound, stopping) == (OTHER_ADMIN_VIEWS, BOUND_ACTIONS, STOPPING_ACTIONS)
    # Deleting one lifts a lock-out.
    assert ungoverned == {"accessattempt"}


def test_the_pages_own_forms_do_nothing_when_they_are_sent_again(site, monkeypatch):
    monkeypatch.setattr(sends, "ANSWER_SECONDS", -1)
    site.apply(tools={"put": {"allowances": "1h"}}, agents={"writer": {"used_by": ["approvers"]}})
    root = site.user("root", "approvers", admin=True)
    client, app = site.pages(root), App(site, "http://localhost")
    site.caller(key=site.key("writer", person=root)).call("put", key="a", value="1")
    give(Terms(agent="writer", tools=("put",), seconds=600), root, shown={}, via="cli")
    run, key = Run.objects.get().id, Key.objects.get().id
    password = {
        "old_password": PASSWORD,
        **dict.fromkeys(("new_password1", "new_password2"), "another synthetic phrase"),
    }
    for path, button, typed in (
        (f"/allowances/{Allowance.objects.get().id}/", "Revoke", {}),
        (f"/runs/{run}/end/", "End the run", {}),
        (f"/runs/{run}/rollback/", "Roll back", {}),
        ("/home/", "Revoke", {"key": key}),
        (app.path(), "Allow", {"agent": "writer"}),
        ("/oauth/consents/", "Revoke", {}),
        ("/password/", "Change password", password),
    ):
        sent, before = Page(client, path).sent_by(button, **typed), len(site.entries())
        client.post(*sent)
        after = len(site.entries())
        assert "already sent that form" in client.post(*sent, follow=True).text, path
        assert before < after == len(site.entries()), path
