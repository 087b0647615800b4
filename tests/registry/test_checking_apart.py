"""A change is checked while the log is free, and committed only if the check was of that very change."""

import sys

import pytest
from django.contrib.auth.hashers import get_hasher
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from gateway.admin.base import governed
from gateway.admin.site import site as admin_site
from gateway.audit import policy_versions
from gateway.audit.log import holds_log
from gateway.models import NamedList, Rule, Tool
from gateway.policy import compiled
from gateway.policy.problems import PolicyError
from gateway.registry import in_force, proposals, row_writing, rows
from gateway.registry.catalog import record_catalog
from gateway.registry.changes import drift, governed_change, make_change
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused
from gateway.setup.hooking import add_hooks
from tests.rig.forms import Page


@pytest.fixture(autouse=True)
def policy(site):
    site.apply(lists={"blocked": ["a"]})


@pytest.fixture
def checks(monkeypatch):
    """Whether each check held the log. Whatever is put in `meanwhile` happens during the next one that does not."""

    class Checks(list):
        meanwhile = ()

    held, check = Checks(), proposals.Proposal.check

    def watched(proposal):
        held.append(holds_log())
        if held.meanwhile and not holds_log():
            with governed_change("other"):
                held.meanwhile.pop()()
            held.pop()
        return check(proposal)

    monkeypatch.setattr(proposals.Proposal, "check", watched)
    return held


def add_rule(_=None):
    Rule.objects.create(name="listed", tools=["put"], when="args.key in lists.blocked", then="deny")


def drop_list(_=None):
    NamedList.objects.all().delete()


def test_no_way_of_changing_the_policy_checks_it_under_the_lock(site, checks):
    pages = site.pages(site.user("root", admin=True))
    ways = [
        lambda: Page(pages, f"/admin/gateway/namedlist/{NamedList.objects.get().pk}/change/").press("Save", values="b"),
        lambda: site.apply(tools={"get": {"tier": 1}}),
        lambda: record_catalog("store", [{"name": "new", "inputSchema": {"type": "object"}}], actor="test"),
        lambda: add_hooks("codex", "dev", "/srv/project", actor="test"),
        lambda: site.key("reader"),
        lambda: set_paused(True, actor="test"),
    ]
    for way in ways:
        version = current_policy().version
        way()
        assert current_policy().version == version + 1
    assert (checks, drift()) == ([False] * 4, [])


def test_a_save_writes_nothing_out_under_the_lock_and_reads_the_tools_only_before_and_after(site, monkeypatch):
    pages, locked = site.pages(site.user("root", admin=True)), []

    def note(module, name):
        work = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: (holds_log() and locked.append(name)) or work(*given))

    note(rows, "_tools")
    note(row_writing, "_new_row")
    note(policy_versions, "_section_part")
    site.apply(tools={"alias": {"server": "store", "remote_name": "put", "scopes": ["write:store"]}})
    assert locked == ["_tools", "_tools"]
    locked.clear()
    pages.post("/admin/gateway/tool/", {"action": "switch_off", "_selected_action": Tool.objects.get(name="get").pk})
    assert locked == ["_tools", "_tools"] * 2
    in_force.forget()
    tools = current_policy().tools
    assert (tools["get"].active, tools["alias"].pin_fault, drift()) == (False, "", [])


def test_a_row_that_drifts_while_its_activation_is_checked_is_not_activated(site, monkeypatch):
    site.apply(tools={"put": {"active": False}})
    pages, put = site.pages(site.user("root", admin=True)), Tool.objects.filter(name="put")
    check = proposals.Proposal.check
    monkeypatch.setattr(proposals.Proposal, "check", lambda proposal: put.update(mode="read") and check(proposal))
    answer = pages.post("/admin/gateway/tool/", {"action": "activate", "_selected_action": put.get().pk}, follow=True)
    spec = current_policy().snapshot.tools["put"]
    assert ("put was edited from outside" in answer.text, spec.active, spec.mode) == (True, False, "write")


def test_a_page_gives_way_to_calls_until_it_is_done(site, monkeypatch):
    pages, usual, intervals = site.pages(site.user("root", admin=True)), sys.getswitchinterval(), []
    monkeypatch.setattr(governed, "short_groups_among", lambda _: intervals.append(sys.getswitchinterval()) or [])
    pages.post("/admin/gateway/tool/", {"action": "switch_off", "_selected_action": Tool.objects.get(name="get").pk})
    assert intervals[0] < usual == sys.getswitchinterval()


@pytest.mark.parametrize(("ours", "theirs"), [(add_rule, drop_list), (drop_list, add_rule)])
def test_two_changes_that_race_do_not_let_through_what_neither_would_alone(checks, ours, theirs):
    version, checks.meanwhile = current_policy().version, [theirs]
    with pytest.raises(PolicyError, match=r"no lists\.blocked"):
        make_change("test", "", ours)
    assert (current_policy().version, drift(), checks) == (version + 1, [], [False, False])


def test_a_change_that_comes_out_otherwise_the_second_time_is_checked_again():
    conditions, version = iter(["true", "lists.absent == []", "lists.absent == []"]), current_policy().version
    with pytest.raises(PolicyError, match=r"no lists\.absent"):
        make_change("test", "", lambda _: Rule.objects.create(name="r", when=next(conditions), then="deny"))
    assert (current_policy().version, Rule.objects.count()) == (version, 0)


def test_a_change_that_loses_every_race_still_gets_in_and_keeps_what_the_others_did(checks):
    checks.meanwhile = [lambda n=n: NamedList.objects.create(name=f"list_{n}") for n in range(3)]
    make_change("test", "", add_rule)
    snapshot = current_policy().snapshot
    assert (checks, len(snapshot.lists), list(snapshot.rules)) == ([False, False, False, True], 4, ["listed"])


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_new_version_shares_what_has_not_changed_and_is_what_a_new_process_compiles(monkeypatch, elsewhere):
    if elsewhere:
        monkeypatch.setattr("gateway.registry.changes.expect", lambda *_: None)
    examined = []
    monkeypatch.setattr(compiled, "definition_fault", lambda definition: examined.append(definition["name"]))

    def pin(value):
        definition = {"name": "get", "inputSchema": {"type": "object", "properties": {"key": {"const": value}}}}
        return lambda _: Tool.objects.filter(name="get").update(pinned=definition, tier=1 + (value is True))

    for edit in (
        add_rule,
        pin(1),
        lambda _: NamedList.objects.update(values=[1]),
        lambda _: NamedList.objects.update(values=[True]),
    ):
        old = current_policy()
        make_change("test", "", edit)
        assert current_policy().tools["echo"] is old.tools["echo"]
    new = current_policy()
    assert set(examined) == {"get"}
    in_force.forget()
    assert current_policy().snapshot.model_dump_json() == new.snapshot.model_dump_json()
    assert (new.lists["blocked"][0], [rule.name for rule in new.guards["put"].rules]) == (True, ["listed"])
    assert new.lists["blocked"][0] is True


def test_a_forbidden_scope_on_one_name_reaches_another_whose_own_row_has_not_changed(site):
    alias = {"server": "store", "remote_name": "put", "scopes": ["write:store"]}
    site.apply(tools={"alias": alias})
    assert "write:commitment" not in current_policy().tools["alias"].scopes
    site.apply(tools={"alias": alias, "put": {"scopes": ["write:commitment"]}})
    assert "write:commitment" in current_policy().tools["alias"].scopes


@pytest.mark.slow
def test_viewing_an_admin_page_takes_no_lock(site):
    make_change("test", "", add_rule)
    site.key("reader")
    pages = site.pages(site.user("root", admin=True))
    Tool.objects.filter(name="get").update(tier=1)
    addresses = ["/admin/"]
    for model in admin_site._registry:
        addresses.append(base := f"/admin/{model._meta.app_label}/{model._meta.model_name}/")
        addresses += [f"{base}add/"]
        addresses += [f"{base}{row.pk}/{view}/" for row in model.objects.all()[:1] for view in ("change", "delete")]
    for address in addresses:
        with CaptureQueriesContext(connection) as queries:
            assert pages.get(address).status_code in (200, 302, 403), address
        locking = [each["sql"] for each in queries if each["sql"].startswith("BEGIN") or "FOR UPDATE" in each["sql"]]
        assert locking == [], address


def test_a_new_users_password_is_hashed_while_the_log_is_free(site, monkeypatch):
    pages, hasher, held = site.pages(site.user("root", admin=True)), type(get_hasher()), []
    encode, typed = hasher.encode, "a long and unusual phrase"
    monkeypatch.setattr(hasher, "encode", lambda *given, **more: held.append(holds_log()) or encode(*given, **more))
    pages.post("/admin/auth/user/add/", {"username": "eve", "password1": typed, "password2": typed, "seen": ""})
    assert held == [False]
    assert User.objects.get(username="eve").check_password(typed)
