import pytest
from django.db import connection

from gateway.admin.servers import pages as servers
from gateway.models import PolicyVersion, Server, Tool
from gateway.registry.catalog import record_catalog
from gateway.registry.changes import drift
from gateway.registry.in_force import current_policy
from gateway.registry.servers.targets import discover_each, target_of

SECRET = "synthetic-token-1234"
# Never contacted: these tests do not sync it, and serve no gateway.
URL = "https://bank.invalid/mcp"


def target(name):
    snapshot = current_policy().snapshot
    return target_of(name, snapshot.servers[name], snapshot.secrets.get(name, ""))


def store():
    return Server.objects.get(name="store")


def echo(description="Return the arguments.", **more):
    return {"name": "echo", "description": description, "inputSchema": {"type": "object"}} | more


@pytest.fixture
def bank(admin):
    admin.save(Server, name="bank", url=f"{URL}?token={SECRET}", headers=f"Authorization: Bearer {SECRET}")
    return Server.objects.get(name="bank")


def test_a_secret_is_stored_survives_a_save_and_is_in_no_page(admin, bank):
    admin.save(bank, timeout="5s")
    admin.act("switch_off", bank)
    assert target("bank").headers == {"Authorization": f"Bearer {SECRET}"}
    assert target("bank").url == f"{URL}?token={SECRET}"
    refused = admin.save(bank, timeout="soon", url=f"{URL}?token={SECRET}", headers=f"X-Key: {SECRET}").text
    bare = admin.save(bank, headers=SECRET).text
    assert "soon" in refused
    assert "Name: value" in bare
    pages = refused + bare + admin.text(bank) + admin.text(Server, "list")
    pages += "".join(map(admin.text, PolicyVersion.objects.all()))
    assert SECRET not in pages
    assert bank.secrets not in pages


def test_changing_a_url_drops_the_secrets(admin, bank):
    admin.save(bank, url="https://other.invalid/mcp")
    assert (target("bank").url, target("bank").headers) == ("https://other.invalid/mcp", {})


def test_a_variable_typed_in_the_admin_is_not_expanded(admin, monkeypatch):
    monkeypatch.setenv("BANK_TOKEN", SECRET)
    admin.save(Server, name="bank", url=URL + "?key=${BANK_TOKEN}", headers="X-Key: ${BANK_TOKEN}")
    assert target("bank").headers == {"X-Key": "${BANK_TOKEN}"}
    assert SECRET not in target("bank").url


@pytest.mark.parametrize("url", ["ftp://bank.invalid", "http://[", "bank"])
def test_a_bad_url_is_an_error_on_the_form(admin, url):
    assert admin.save(Server, name="bank", url=url).context["errors"]
    assert Server.objects.count() == 1


def test_no_post_sets_a_command_or_changes_a_transport(admin, bank):
    before = admin.state()
    assert "required" in admin.save(Server, name="shell", command="true").text
    admin.save(store(), command="true", env='{"A": "b"}', url=URL)
    admin.save(bank, command="true", url="")
    assert (admin.state(), drift()) == (before, [])


def test_a_command_edited_from_outside_is_neither_run_nor_adopted(admin):
    command = target("store").command
    for submit in (admin.save, lambda row: admin.act("switch_off", row)):
        Server.objects.update(command=["false"])
        assert "Tools of store: no change" in admin.act("sync", store()).text
        submit(store())
        assert (target("store").command, drift()) == (command, [])
    planted = Server.objects.create(name="planted", command=["false"])
    assert "only on the host" in admin.save(planted).text
    admin.act("switch_off", planted)
    assert "planted" not in current_policy().snapshot.servers


def test_sync_finds_new_tools_while_the_log_is_not_locked(site, admin, monkeypatch):
    locked = []
    monkeypatch.setattr(
        servers, "discover_each", lambda x: locked.append(connection.in_atomic_block) or discover_each(x)
    )
    site.recorder(tools=[echo(name="fresh")])
    assert "1 new" in admin.act("sync", store()).text
    assert locked == [False]
    assert not current_policy().tools["fresh"].active
    assert site.entries(kind="policy")[-1]["actor"] == "admin:ada"


def test_a_failing_server_shows_why(site, admin):
    site.apply(servers={"broken": site.recorder("broken")})
    Server.objects.filter(name="broken").update(fault="exited: <i>no disk</i>")
    assert "exited: &lt;i&gt;no disk" in admin.text(Server.objects.get(name="broken"))
    (site.folder / "broken.tools.json").write_text("not JSON")
    assert "broken was not synced" in admin.act("sync", Server.objects.get(name="broken")).text


def test_accepting_is_bound_to_the_definition_that_was_on_screen(site, admin):
    tool = Tool.objects.get(name="echo")
    site.recorder(tools=[echo("First <b>wording</b>")])
    admin.act("sync", store())
    assert "its definition has changed" in admin.text(tool)
    review = admin.act("accept_change", tool)
    assert "First &lt;b&gt;wording" in review.text
    site.recorder(tools=[echo("Second wording")])
    admin.act("sync", store())

    def confirm(review):
        return admin.act("accept_change", tool, confirmed="1", **{f"seen-{tool.pk}": review.context["changes"][0][1]})

    assert "changed again" in confirm(review).text
    assert current_policy().tools["echo"].pin_fault
    confirm(admin.act("accept_change", tool))
    accepted = current_policy().tools["echo"]
    assert (accepted.pin_fault, accepted.definition["description"]) == ("", "Second wording")


def test_a_tools_page_says_why_it_is_withheld(site, admin):
    invalid = echo(name="odd", inputSchema={"type": "object", "properties": {"n": {"type": "int"}}})
    site.recorder(tools=[invalid, echo(**{"x-hidden": True})])
    admin.act("sync", store())
    assert "inputSchema is invalid" in admin.text(Tool.objects.get(name="odd"))
    assert "its server no longer lists it" in admin.text(Tool.objects.get(name="echo"))
    assert "Offered to reader, writer" in admin.text(Tool.objects.get(name="get"))
    withheld = admin.client.get("/admin/gateway/tool/?status=withheld").context["cl"].result_list
    assert [tool.name for tool in withheld] == ["echo", "odd"]


def test_a_sync_says_what_waits_although_a_gateway_recorded_it_first(site, admin):
    def sync(*tools):
        site.recorder(tools=tools)
        record_catalog("store", discover_each({"store": (spec, "")})["store"], actor="gateway")
        told = admin.act("sync", store()).text, site.command("servers", "sync")
        assert "no change" not in "".join(told)
        return told

    spec, served = current_policy().snapshot.servers["store"], [tool.pinned for tool in Tool.objects.all()]
    page, printed = sync(*served, echo(name="fresh"))
    assert printed == "store: 1 switched off\n"
    assert "Switched off: 1 of 5" in page and "Still off: fresh." in page
    page, printed = sync(echo("Other wording"), echo(name="fresh"))
    assert "store: 1 changed\n  changed, and withheld until an admin accepts the change: echo" in printed
    assert "Changed, and withheld until an admin accepts the change: echo." in page
