import pytest
from django.contrib.auth.models import Group, Permission, User
from playwright.sync_api import expect

from gateway.models import Agent, Budget, NamedList, Precondition, Rule, Server, Tool
from gateway.registry.in_force import current_policy

MULTILINE = "args.key == 'a' // first\n  || args.key in lists.keys\n"
SECTIONS = {
    "tools": {"get": {"remember": {"keys": "[\n  result\n]\n"}, "mask": {"patterns": [" x "]}, "tags": ["kv"]}},
    "lists": {"keys": ["007", 7, "true", True, " padded ", '"quoted"', "", "null", 1.5, "é"]},
    "rules": [{"name": "known", "tools": ["put"], "tags": ["kv"], "when": MULTILINE, "then": "ask"}],
    "preconditions": [{"name": "first", "tools": ["put"], "after": "get", "require": {"z": MULTILINE, "a": "true"}}],
    "budgets": [{"name": "few", "agents": ["writer"], "limit": 12.5}],
}


def errors(response):
    return response.context["adminform"].form.errors


def test_saving_a_page_untouched_changes_nothing(site, admin):
    site.apply(**SECTIONS)
    before = admin.state()
    rows = [model.objects.get() for model in (NamedList, Rule, Precondition, Budget)]
    for row in (*rows, Tool.objects.get(name="get")):
        assert row.name in admin.text(row, "list")
        assert admin.save(row).redirect_chain
    assert admin.save(rows[1], when=MULTILINE.replace("\n", "\r\n")).redirect_chain
    assert admin.state() == before


def test_editing_a_list_keeps_the_type_of_each_value(site, admin):
    site.apply(**SECTIONS)
    row = NamedList.objects.get()
    shown = admin.client.get(admin.url(row)).context["adminform"].form["values"].value()
    admin.save(row, values=f"{shown}\r\n2026-12-01\r\n")
    assert repr(current_policy().snapshot.lists["keys"]) == repr((*SECTIONS["lists"]["keys"], "2026-12-01"))


def test_a_list_that_an_expression_names_cannot_be_deleted(site, admin):
    site.apply(**SECTIONS)
    response = admin.client.post(admin.url(NamedList.objects.get(), "delete"), {"post": "yes"})
    assert "keys is used by rules.known" in response.text
    assert "keys" in current_policy().snapshot.lists


def test_a_tools_mask_and_contact_settings_are_plain_fields(admin):
    typed = {"contact_to": "key", "contact_text": "value", "contact_aliases": "lead: U01, 007", "mode": "contact"}
    admin.save(Tool.objects.get(name="put"), mask_fields="tax_id\r\npin", labels="private", **typed)
    tool = current_policy().snapshot.tools["put"]
    assert (set(tool.mask.fields), tool.labels) == ({"tax_id", "pin"}, ("private",))
    assert (tool.contact.limit, tool.contact.aliases) == (2, {"lead": ("U01", "007")})
    assert "contact_limit" in errors(admin.save(Tool.objects.get(name="put"), contact_limit=0))


@pytest.mark.parametrize(
    ("model", "typed", "field"),
    [
        (Rule, {"then": "deny", "when": "args.key =="}, "when"),
        (Rule, {"then": "deny", "tools": ["absent"]}, "tools"),
        (Budget, {"limit": "-1"}, "limit"),
        (Precondition, {"after": "get", "tools": ["put"], "require": "a: true\na: false"}, "require"),
    ],
)
def test_an_error_is_shown_at_its_field(admin, model, typed, field):
    before = admin.state()
    assert list(errors(admin.save(model, name="new", **typed))) == [field]
    assert admin.state() == before


def test_a_warning_is_shown_at_its_field(site, admin):
    site.apply(agents={"reader": {"scopes": ["read:idle"]}})
    assert '<span class="finding">Warning: No tool needs read:idle.' in admin.text(Agent.objects.get(name="reader"))


def test_pinned_files_cannot_be_set_from_the_admin(admin):
    admin.save(Server.objects.get(), pinned_files=f"/srv/x: {'0' * 64}", timeout="5s")
    server = current_policy().snapshot.servers["store"]
    assert (server.pinned_files, server.timeout) == ({}, 5)


def test_someone_who_may_only_view_sees_the_settings(site, admin):
    site.apply(**SECTIONS)
    viewer = User.objects.create(username="vic", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    assert "patterns" in site.pages(viewer).get(admin.url(Tool.objects.get(name="get"))).text
    assert "lists.keys" in site.pages(viewer).get(admin.url(Rule.objects.get())).text


@pytest.mark.parametrize(
    ("model", "name", "newer"),
    [
        (Agent, "writer", lambda admin: {"clearance": 1}),
        (Agent, "writer", lambda admin: {"scopes": []}),
        (Group, "approvers", lambda admin: {"members": [admin.user.pk]}),
    ],
)
def test_a_stale_form_does_not_overwrite_a_newer_edit(admin, model, name, newer):
    row = model.objects.get(name=name)
    form = admin.client.get(admin.url(row)).context["adminform"].form
    stale = {field.name: field.value() for field in form if field.value() is not None}
    assert admin.save(row, **newer(admin)).redirect_chain
    before = admin.state()
    assert "Someone changed this" in admin.client.post(admin.url(row), stale).text
    assert admin.state() == before


def test_globs_and_servers_are_edited_and_each_page_says_what_is_covered(admin):
    assert "tools" in errors(admin.save(Rule, name="wide", then="deny", globs="absent_*"))
    admin.save(Rule, name="wide", then="deny", tools=["get"], globs="re*\r\np?t")
    rule = Rule.objects.get()
    assert current_policy().snapshot.rules["wide"].tools == ("get", "p?t", "re*")
    assert "get, put, remove<" in admin.text(rule)
    assert "rule wide (deny)" in admin.text(Tool.objects.get(name="remove"))
    before = admin.state()
    assert admin.save(rule).redirect_chain
    assert admin.state() == before
    admin.save(rule, globs="", tools=[], servers=["store"])
    assert "server store" in admin.text(rule, "list")
    assert "echo, get, put, remove<" in admin.text(rule)


def test_activating_a_tool_that_an_allow_glob_matches_says_so(site, admin):
    site.apply(tools={"remove": {"active": False}}, rules=[{"name": "free", "tools": ["*"], "then": "allow"}])
    assert "It can now run unattended" in admin.save(Tool.objects.get(name="remove"), active=True).text


# Last, as Django's test client cannot run while the module's browser is open.
@pytest.mark.slow
def test_an_admin_writes_a_rule_in_a_browser(site, admin, open_page):
    page = open_page(admin.user, "/admin/gateway/rule/add/")
    page.fill("#id_name", "careful")
    page.select_option("#id_tools_from", label="put")
    page.click("#id_tools_add")
    page.get_by_label("writer").check()
    page.select_option("#id_then", "deny")
    page.fill("#id_when", "args.key ==")
    page.click("[name=_continue]")
    expect(page.locator(".field-when .errorlist")).to_be_visible()
    page.fill("#id_when", "args.key == 'a'")
    page.click("[name=_continue]")
    page.fill("#id_message", "Not that key.")
    page.click("[name=_save]")
    expect(page.locator("#result_list")).to_contain_text("put, for writer")
    assert current_policy().snapshot.rules["careful"].message == "Not that key."


def test_a_rules_form_takes_approvers_only_with_ask_and_keeps_their_group_from_deletion(site, admin):
    site.apply(**SECTIONS)
    row, group = Rule.objects.get(), Group.objects.create(name="dba")
    assert "only with `then: ask`" in admin.save(row, then="deny", approvers="dba").text
    assert admin.save(row, approvers="dba", quorum=2).redirect_chain
    rule = current_policy().snapshot.rules["known"]
    assert (rule.approvers, rule.quorum) == ("dba", 2)
    assert "dba decides rule known" in admin.client.post(admin.url(group, "delete"), {"post": "yes"}).text
