import pytest
from django.contrib.auth.models import Group, Permission, User

from gateway.admin.site import site as admin_site
from gateway.models import Action, Agent, Approval, AuditEntry, Key, PolicyVersion, Scope, Server, Tool
from gateway.registry.changes import drift
from gateway.registry.in_force import current_policy


def named(model, name):
    return model.objects.get(name=name)


def scope_ids(*names):
    return [Scope.objects.get_or_create(name=name)[0].pk for name in names]


def test_a_change_is_one_version_and_one_entry_and_holds_from_the_next_call(site, admin):
    caller = site.caller("reader")
    assert "put" not in caller.tools()
    version, entries = admin.state()

    admin.save(named(Agent, "reader"), autonomy="propose", scopes=scope_ids("read:store", "write:store"))

    assert admin.state() == (version + 1, entries + 1)
    entry = site.entries(kind="policy")[-1]
    assert (entry["actor"], entry["summary"], entry["changed"]) == (
        "admin:ada",
        "Change agent reader",
        ["agents.reader"],
    )
    assert caller.call("put", key="a", value=1).verdict == "ask"
    admin.act("switch_off", named(Tool, "put"))
    assert "put" not in caller.tools()
    admin.act("activate", named(Tool, "put"))
    assert "put" in caller.tools()
    assert admin.state() == (version + 3, entries + 3)


def test_a_refused_form_keeps_what_was_typed_and_changes_nothing(admin):
    before = admin.state()
    page = admin.save(named(Agent, "reader"), description="Résumé reader", scopes=scope_ids("write:store"))
    assert "Raise its autonomy" in page.context["adminform"].form.errors["scopes"][0]
    assert "Résumé reader" in page.text
    assert "successfully" not in page.text
    assert (admin.state(), drift()) == (before, [])


def test_a_refused_addition_leaves_no_row(admin):
    assert "is not a name" in admin.save(Agent, name="two words").text
    assert "is not a scope" in admin.save(Scope, name="Write:Commitment").text
    assert (Agent.objects.count(), Scope.objects.count()) == (2, 2)


def test_editing_in_the_list_is_governed_and_leaves_untouched_rows_alone(admin):
    data = {"form-TOTAL_FORMS": 2, "form-INITIAL_FORMS": 2, "_save": "Save"}
    for index, (name, tier) in enumerate([("echo", 1), ("get", 3)]):
        data |= {f"form-{index}-id": named(Tool, name).pk, f"form-{index}-mode": "read", f"form-{index}-tier": tier}
        data |= {f"initial-form-{index}-mode": "read", f"initial-form-{index}-tier": 3}
    admin.save(named(Tool, "get"), tier=4)
    Tool.objects.filter(name="echo").update(quorum=2)
    assert "echo was edited from outside" in admin.client.post("/admin/gateway/tool/", data).text
    Tool.objects.filter(name="echo").update(quorum=1)

    admin.client.post("/admin/gateway/tool/", data)

    tools = current_policy().snapshot.tools
    assert (tools["echo"].tier, tools["get"].tier) == (1, 4)


def test_a_forbidden_scope_is_neither_offered_to_an_agent_nor_taken_by_post(admin):
    [forbidden], before = scope_ids("write:commitment"), admin.state()
    assert ">write:commitment</option>" not in admin.text(named(Agent, "writer"))
    assert "That scope is forbidden" in admin.save(named(Agent, "writer"), scopes=[forbidden]).text
    assert (admin.state(), drift()) == (before, [])


def test_a_forbidden_scope_can_be_added_to_a_tool_and_never_taken_away(admin):
    [forbidden], put = scope_ids("write:commitment"), named(Tool, "put")
    guard = {"argument_scopes-TOTAL_FORMS": 1, "argument_scopes-0-path": "value", "argument_scopes-0-scope": forbidden}
    admin.save(put, **guard)
    admin.save(named(Tool, "remove"), scopes=[forbidden])
    assert current_policy().snapshot.tools["put"].argument_scopes == {"value": "write:commitment"}
    before, scope = admin.state(), named(Scope, "write:commitment")

    assert "only by `govsite policy apply`" in admin.save(put, **{"argument_scopes-0-DELETE": "on"}).text
    assert "only by `govsite policy apply`" in admin.save(named(Tool, "remove"), scopes=[]).text
    admin.save(scope, name="write:harmless")
    assert "is needed by remove" in admin.client.post(admin.url(scope, "delete"), {"post": "yes"}).text

    assert (admin.state(), drift()) == (before, [])


def test_only_an_unused_scope_can_be_deleted(admin):
    scope_ids("read:spare")
    admin.act("delete_selected", named(Scope, "read:store"), post="yes")
    admin.act("delete_selected", named(Scope, "read:spare"), post="yes")
    assert [scope.name for scope in Scope.objects.all()] == ["read:store", "write:store"]


def test_named_rows_are_neither_renamed_nor_deleted(admin):
    before = admin.state()
    for row in (named(Server, "store"), named(Tool, "echo"), named(Agent, "reader"), admin.user):
        assert admin.save(row, name="other", username="other").redirect_chain
        assert admin.client.post(admin.url(row, "delete"), {"post": "yes"}).status_code == 403
        admin.act("delete_selected", row, post="yes")
        assert str(type(row).objects.get(pk=row.pk)) == str(row)
    assert admin.state() == before


def test_a_list_is_typed_one_item_to_a_line(admin):
    admin.save(named(Tool, "echo"), tags="notes\r\n\r\n café \r\n")
    assert current_policy().snapshot.tools["echo"].tags == ("café", "notes")


def test_drift_is_shown_and_is_adopted_only_from_the_rows_own_page(admin):
    Agent.objects.filter(name="reader").update(clearance=4)
    reader = named(Agent, "reader")
    assert "agents.reader" in admin.client.get("/admin/").text
    assert "agents.reader" in admin.text(Agent, "list")
    assert "+    &quot;clearance&quot;: 4" in admin.text(reader)
    assert "Nothing was changed" in admin.act("activate", reader).text
    assert current_policy().agents["reader"].clearance == 3

    admin.save(reader)

    assert (current_policy().agents["reader"].clearance, drift()) == (4, [])


@pytest.mark.slow
def test_membership_is_policy_whether_it_is_edited_from_the_group_or_the_user(site, admin):
    bo = site.user("bo")
    admin.save(Group, name="editors", members=[bo.pk])
    assert current_policy().members("editors") == ("bo",)
    group = Group.objects.get_or_create(name="approvers")[0]
    admin.save(group, members=[bo.pk])
    assert current_policy().members("approvers") == ("bo",)
    admin.save(admin.user, groups=[group.pk])
    assert current_policy().members("approvers") == ("ada", "bo")
    admin.act("switch_off", bo)
    assert current_policy().members("approvers") == ("ada",)
    admin.save(User, username="cy", password1="a synthetic phrase", password2="a synthetic phrase", groups=[group.pk])
    assert current_policy().members("approvers") == ("ada", "cy")
    assert "approvers decides put" in admin.client.post(admin.url(group, "delete"), {"post": "yes"}).text
    assert "lock yourself out" in admin.act("switch_off", admin.user).text


def test_a_new_key_is_shown_once_and_works_until_it_is_revoked(site, admin):
    page = admin.save(Key, agent=named(Agent, "reader").pk, label="laptop")
    secret, key = page.context["secret"], Key.objects.get()
    assert secret in page.text
    assert "no-store" in page["Cache-Control"]
    kept = [dict(admin.client.session), admin.client.cookies, site.entries(), admin.text(key), admin.text(Key, "list")]
    assert secret not in str(kept)
    caller = site.caller(key=secret)
    assert caller.call("echo").verdict == "allow"
    assert admin.client.post(admin.url(key), {"label": "other"}).status_code == 403

    admin.act("revoke", key)

    assert caller.post("tools/list").status_code == 401


def test_history_is_read_only_even_for_a_superuser(site, admin):
    site.caller("writer").call("put", key="<script>\u202e", value=1)
    for model in (AuditEntry, PolicyVersion, Approval, Action):
        row = model.objects.first()
        assert 'name="_save"' not in admin.text(row) + admin.text(model, "list")
        for url in (admin.url(model), admin.url(row), admin.url(row, "delete")):
            assert admin.client.post(url, {"post": "yes"}).status_code == 403
        admin.act("delete_selected", row, post="yes")
        assert model.objects.filter(pk=row.pk).exists()
    assert r"&lt;script&gt;\u202e" in admin.text(Action.objects.get())


def test_staff_who_may_only_view_see_every_page_and_change_nothing(site, admin):
    site.key("reader")
    viewer = site.user("vi", "auditors")
    User.objects.filter(pk=viewer.pk).update(is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    admin.client, before = site.pages(viewer), admin.state()
    for model in admin_site._registry:
        assert admin.client.get(admin.url(model, "list"), {"q": "e"}).status_code == 200
        if row := model.objects.first():
            assert 'name="_save"' not in admin.text(row)
    admin.act("switch_off", named(Agent, "reader"))
    admin.act("revoke", Key.objects.get())
    assert admin.state() == before


@pytest.mark.parametrize("method", ["get", "post"])
def test_the_admin_has_no_login_form_of_its_own(site, client, method):
    site.user("ada", admin=True)
    credentials = {"username": "ada", "password": "a synthetic pass phrase"}
    response = getattr(client, method)("/admin/login/", credentials, headers={"host": "localhost"})
    assert response["Location"] == "/login/?next=/admin/"
    assert not client.session.keys()
    assert site.pages(site.user("bo")).get("/admin/", follow=True).status_code == 403
