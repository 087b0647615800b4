import json

import pytest
from django.contrib.auth.models import Group, Permission, User

from gateway.audit.log import Log
from gateway.models import AuditEntry
from gateway.web.audit.entries import summary_of
from tests.admin.conftest import Admin
from tests.rig.site import PASSWORD

NEW = "another synthetic phrase"


@pytest.fixture
def ada(site):
    return Admin(site, site.user("ada", admin=True))


def last(site, *fields):
    entry = site.entries(kind="account")[-1]
    return tuple(entry.get(field) for field in fields)


@pytest.mark.slow
def test_every_page_that_sets_a_password_is_logged_without_it(site, ada):
    bob = site.user("bob", "approvers")
    own = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    site.pages(bob).post("/password/", own)
    assert last(site, "actor", "user", "change") == ("web:bob", "bob", "password")
    ada.client.post(ada.url(bob, "password"), {"password1": NEW, "password2": NEW, "usable_password": "true"})
    assert last(site, "actor", "user", "change") == ("admin:ada", "bob", "password")
    ada.client.post("/admin/password_change/", own)
    assert last(site, "actor", "user", "change") == ("admin:ada", "ada", "password")
    log = json.dumps(site.entries())
    assert not any(secret in log for secret in (NEW, *User.objects.values_list("password", flat=True)))
    summary = summary_of(AuditEntry.objects.filter(kind="account").latest("seq"))
    assert (summary.what, summary.result) == ("User ada", "password set")


@pytest.mark.slow
def test_the_commands_that_change_accounts_are_logged(site, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    site.command("users", "add", "bob")
    site.command("createsuperuser", "--noinput", "--username", "root", "--email", "root@example.com")
    site.command("changepassword", "bob")
    entries = site.entries(kind="account")
    assert [(e["user"], e["change"], e.get("superuser")) for e in entries] == [
        ("bob", "added", False),
        ("root", "added", True),
        ("bob", "password", None),
    ]
    assert all(entry["actor"].startswith("host:") for entry in entries)


def test_flags_and_permissions_are_logged(site, ada):
    bob, permission = site.user("bob", "approvers"), Permission.objects.get(codename="change_user")
    ada.save(bob, is_staff="on")
    assert last(site, "change", "staff", "superuser") == ("flags", True, None)
    ada.save(bob, user_permissions=[permission.pk])
    assert last(site, "user", "change", "permissions") == ("bob", "granted", ["auth.change_user"])
    ada.save(Group.objects.get(), permissions=[permission.pk])
    assert last(site, "group", "change", "actor") == ("approvers", "granted", "admin:ada")
    permission.user_set.clear()
    assert last(site, "user", "change", "actor") == ("bob", "revoked", "python")


def test_logging_in_or_a_refused_form_makes_no_entry(site, ada):
    before = site.entries()
    site.pages(ada.user)
    assert "lock yourself out" in ada.save(ada.user, is_staff="").text
    assert site.entries() == before


def test_a_password_does_not_change_if_the_log_cannot_be_written(site, monkeypatch):
    bob = site.user("bob")
    bob.set_unusable_password()

    def full_disk(log):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Log, "write", full_disk)
        bob.save()
    assert User.objects.get().has_usable_password()
