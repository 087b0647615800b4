import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError

from gateway.registry.in_force import current_policy
from tests.admin.conftest import Admin

PHRASE = {"password1": "a synthetic phrase", "password2": "a synthetic phrase"}


def permission(codename):
    return Permission.objects.get(codename=codename).pk


@pytest.fixture
def clerk(site):
    """Staff who look after users and groups, and nothing else."""
    user = site.user("clerk")
    user.is_staff = True
    user.save()
    user.user_permissions.set(Permission.objects.filter(content_type__model__in=("user", "group")))
    return Admin(site, user)


@pytest.fixture
def auditors(site):
    group = Group.objects.create(name="auditors")
    group.permissions.add(permission("view_auditentry"))
    return group


@pytest.mark.slow
def test_an_admin_cannot_give_a_permission_that_they_lack(site, clerk, auditors):
    own, more = Group.objects.create(name="own"), [permission("change_agent")]
    for row, typed in (
        (clerk.user, {"is_superuser": "on"}),
        (clerk.user, {"user_permissions": more}),
        (clerk.user, {"groups": [auditors.pk]}),
        (User, {"username": "other", "groups": [auditors.pk], **PHRASE}),
        (own, {"permissions": more, "members": [clerk.user.pk]}),
    ):
        assert "a permission that you do not" in clerk.save(row, **typed).text, typed
    assert User.objects.get().get_all_permissions() == clerk.user.get_all_permissions()

    clerk.save(site.user("bo"), groups=[own.pk], user_permissions=[permission("view_user")])
    clerk.save(User, username="cy", groups=[own.pk], **PHRASE)
    assert current_policy().members("own") == ("bo", "cy")


def test_an_admin_cannot_edit_an_account_that_has_a_permission_that_they_lack(site, clerk, auditors):
    for user in (site.user("root", admin=True), site.user("bo", "auditors")):
        assert clerk.client.post(clerk.url(user, "password"), PHRASE).status_code == 403
        assert clerk.client.post(clerk.url(user)).status_code == 403
        assert "a permission that you do not" in clerk.act("switch_off", user).text
    assert clerk.client.post(clerk.url(auditors)).status_code == 403
    assert "bo" in clerk.text(auditors)


def test_a_group_that_may_use_an_agent_cannot_be_deleted(site, admin):
    site.apply(agents={"writer": {"used_by": ["staff"]}})
    staff = Group.objects.get(name="staff")
    assert "staff may use writer" in admin.client.post(admin.url(staff, "delete"), {"post": "yes"}).text
    assert Group.objects.filter(name="staff").exists()


def test_the_only_superuser_cannot_be_done_away_with(site):
    root, refusal = Admin(site, site.user("root", admin=True)), "root is the only superuser"
    site.user("gone", admin=True)
    site.command("users", "switch-off", "gone")
    assert refusal in root.save(root.user, is_superuser="").text
    assert "lock yourself out" in root.act("switch_off", root.user).text
    unusable = {"usable_password": "false", "unset-password": "1"}
    assert refusal in root.client.post(root.url(root.user, "password"), unusable).text
    assert root.client.post(root.url(root.user, "delete"), {"post": "yes"}).status_code == 403
    with pytest.raises(CommandError, match=refusal):
        site.command("users", "switch-off", "root")
    assert User.objects.get(is_superuser=True, is_active=True).has_usable_password()

    site.command("users", "switch-on", "gone")
    root.save(root.user, is_superuser="")
    assert User.objects.get(is_superuser=True).username == "gone"


def test_one_tick_makes_an_auditor_and_only_an_auditor_can_give_it(site, clerk):
    root = Admin(site, site.user("root", admin=True))
    assert "a permission that you do not" in clerk.save(clerk.user, auditor="on").text
    root.save(User, username="aud", auditor="on", **PHRASE)
    user = User.objects.get(username="aud")
    root.save(user, email="aud@example.com")
    assert (user.get_all_permissions(), user.is_staff) == ({"gateway.view_auditentry"}, False)
    assert site.pages(user).get("/audit/").status_code == 200
    assert "Auditor" in clerk.text(user)
    root.save(user, auditor="")
    assert site.pages(user).get("/audit/").status_code == 403
    assert [entry["change"] for entry in site.entries(kind="account")[-2:]] == ["granted", "revoked"]
