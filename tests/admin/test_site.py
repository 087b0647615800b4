import io

from django.contrib.auth.models import Group, User
from django.core.management import call_command

from gateway.models import Agent, Budget, NamedList, Rule, Scope, Server, Tool
from gateway.policy.written.specs import ServerSpec
from gateway.setup.importing import import_servers
from tests.admin.conftest import Admin
from tests.admin.test_guards import errors
from tests.admin.test_servers import URL


def test_the_first_steps_can_be_followed_and_stay_until_all_are_done(site, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    site.command("users", "add", "root", "--admin")
    admin, approvers = Admin(site, User.objects.get()), Group.objects.get(name="approvers")

    def done():
        text = admin.client.get("/admin/").text
        return text.count(">Done<") if "First steps" in text else "gone"

    assert done() == 0
    import_servers({"store": ServerSpec(**site.recorder())}, actor="test")
    assert done() == 1
    admin.act("sync", Server.objects.get())
    admin.act("activate", Tool.objects.get(name="put"))
    assert done() == 2
    admin.save(Agent, name="writer")
    assert done() == 3
    admin.save(approvers, members=[admin.user.pk])
    assert done() == 4
    site.key("writer")
    assert done() == "gone"


def test_the_group_that_tools_ask_exists_however_the_installation_began(site):
    call_command("createsuperuser", interactive=False, username="root", email="", stdout=io.StringIO())
    Group.objects.get(name="approvers").delete()
    import_servers({"store": ServerSpec(**site.recorder())}, actor="test")
    site.command("servers", "sync")
    assert Group.objects.get().name == "approvers"


def test_an_error_in_a_name_or_an_address_is_at_its_field(admin):
    for model, typed, field in (
        (Server, {"name": "two words", "url": URL}, "name"),
        (Server, {"name": "govsite", "url": URL}, "name"),
        (Server, {"name": "bank", "url": "bank"}, "url"),
        (Server, {"name": "bank", "url": "https://bank.invalid:port/"}, "url"),
        (Server, {"name": "bank", "url": URL, "max_timeout": "1s"}, "max_timeout"),
        (Tool, {"name": "govsite_x", "server": Server.objects.get().pk}, "name"),
        (Agent, {"name": "two words"}, "name"),
        (Rule, {"name": "two words", "then": "deny"}, "name"),
        (Rule, {"name": "no", "then": "deny", "approvers": "approvers"}, "approvers"),
        (NamedList, {"name": "a-b"}, "name"),
        (Group, {"name": "@requester"}, "name"),
    ):
        assert list(errors(admin.save(model, **typed))) == [field], typed


def test_what_is_switched_off_is_marked_wherever_it_is_named(site, admin):
    off = {"active": False}
    rule = {"name": "known", "when": "args.key in lists.keys", "then": "ask", "approvers": "approvers"} | off
    budget = {"name": "few", "tools": ["get"], "limit": 1} | off
    site.apply(tools={"put": off}, agents={"writer": off}, lists={"keys": []}, rules=[rule], budgets=[budget])
    assert "None, as it is switched off. Switched on: get" in admin.text(Budget.objects.get())
    assert "put (off), remove, rule known (off)" in admin.text(Group, "list")
    assert "rules.known (off)" in admin.text(NamedList, "list")
    assert all(name in admin.text(Scope, "list") for name in ("put (off)", "writer (off)"))
