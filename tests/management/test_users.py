import io
import json

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError

from gateway.registry.in_force import current_policy

PASSWORD = " a synthétic pass phrase"


@pytest.fixture
def add(site, monkeypatch):

    def add(*arguments, stdin=b"", terminal=False):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        monkeypatch.setattr("sys.stdin.isatty", lambda: terminal)
        return site.command("users", "add", *arguments)

    return add


def test_joining_groups_is_a_logged_change_of_policy(site, add):
    add("zoë", "--group", "approvers", "--group", "editors")
    assert current_policy().snapshot.groups == {"approvers": ("zoë",), "editors": ("zoë",)}
    assert site.entries()[-1]["changed"] == ["groups.approvers", "groups.editors"]


def test_an_admin_is_in_no_group_unless_put_there(site, add):
    add("admin-1", "--admin")
    add("approver-1", "--group", "approvers")
    people = json.loads(site.command("users", "list", "--json"))
    assert [(p["id"], p["admin"], p["groups"]) for p in people] == [
        ("admin-1", True, []),
        ("approver-1", False, ["approvers"]),
    ]
    assert [user.username for user in User.objects.filter(is_superuser=True)] == ["admin-1"]


def test_with_no_terminal_a_password_is_generated_and_is_all_that_stdout_holds(add):
    first, second = add("person-1"), add("person-2")
    assert first != second
    assert User.objects.get(username="person-1").check_password(first.removesuffix("\n"))


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\nsecond line\r\n"], ids=["bare", "lf", "bom and crlf"])
def test_a_piped_password_is_the_same_however_its_file_was_saved(add, form):
    assert add("person-1", "--password-stdin", stdin=form.format(PASSWORD).encode()) == ""
    assert User.objects.get().check_password(PASSWORD)


def test_at_a_terminal_the_password_must_be_typed_the_same_twice(add, monkeypatch):
    typed = iter([PASSWORD, "something else", PASSWORD, PASSWORD])
    monkeypatch.setattr("getpass.getpass", lambda prompt: next(typed))
    with pytest.raises(CommandError, match="differ"):
        add("person-1", terminal=True)
    add("person-1", terminal=True)
    assert User.objects.get().check_password(PASSWORD)


def test_bad_input_is_refused_and_leaves_nothing(site, add):
    add("taken")
    good = PASSWORD.encode()
    for arguments, stdin, message in [
        (["new"], b"", "no password"),
        (["new"], b"short", "too short"),
        (["new"], b"password123", "too common"),
        (["new"], b"caf\xe9 au lait, twice", "not UTF-8"),
        (["new"], b"x" * 10_000, "at most 1024"),
        (["two words"], good, "cannot be a user's name"),
        (["n" * 151], good, "at most 150"),
        (["TAKEN"], good, "already a user named taken"),
        (["new", "--group", ""], good, "cannot be a group's name"),
        (["new", "--group", "g" * 151], good, "at most 150"),
        (["new", "--group", "a\nb"], good, "invisible character"),
    ]:
        with pytest.raises(CommandError, match=message) as refusal:
            add(*arguments, "--group", "approvers", "--password-stdin", stdin=stdin)
        assert refusal.value.returncode == 2
    assert (User.objects.count(), Group.objects.count()) == (1, 0)
    assert [(entry["kind"], entry["user"]) for entry in site.entries()] == [("account", "taken")]


def test_an_email_address_is_checked_stored_and_listed(site, add):
    with pytest.raises(CommandError, match="cannot be an email address"):
        add("ada", "--email", "ada@example.com\nBcc: eve@example.com")
    add("ada", "--email", "ada@example.com")
    assert [person["email"] for person in json.loads(site.command("users", "list", "--json"))] == ["ada@example.com"]


def test_an_auditor_reads_the_log_and_is_no_admin(site, add):
    add("aud", "--auditor")
    [listed], pages = json.loads(site.command("users", "list", "--json")), site.pages(User.objects.get())
    assert (listed["auditor"], listed["admin"], listed["groups"]) == (True, False, [])
    assert (pages.get("/audit/").status_code, pages.get("/admin/", follow=True).status_code) == (200, 403)
