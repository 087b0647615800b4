"""A form acts only on what its page showed, and no button is offered that would be refused."""

from django.contrib.auth.models import Group, User

from gateway.models import Action, Run
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused
from tests.rig.forms import Page
from tests.rig.serving import eventually
from tests.signon.people import code, enrol, log_in, offered_secret
from tests.web.plans import words


def test_a_rollback_is_refused_once_a_write_that_it_listed_as_unsent_has_run(site, store):
    run, approval = store.plan(a="1")
    page = Page(site.pages(store.approver), f"/runs/{run.id}/rollback/")
    assert "1 will be cancelled" in page.text
    site.vote(approval, store.approver)
    eventually(lambda: Run.objects.get(id=run.id).state == "completed")

    refused = page.press("Roll back")

    assert (refused.status_code, Run.objects.get(id=run.id).rollback_by) == (409, "")
    assert ("out of date" in refused.text, "will be cancelled" in refused.text) == (True, False)
    Page(page.client, answer=refused).press("Roll back")
    assert Run.objects.get(id=run.id).rollback_by == "ada"


def test_a_rollback_is_offered_only_to_someone_who_can_make_it_now(site, store):
    writer = site.caller("writer")
    writer.call("put", key="a", value="1")
    writer.call("remove", key="a")
    run, pages = Run.objects.get(), site.pages(store.approver)
    Run.objects.update(state="completed", ended_at=run.started_at)

    def offered():
        return "Roll back…" in pages.get(f"/runs/{run.id}/").text

    assert not offered()
    with governed_change("test"):
        store.approver.groups.add(Group.objects.get_or_create(name="owners")[0])
    assert offered()
    Action.objects.filter(tool="put").update(state="unknown")
    assert not offered()


def test_the_admin_is_linked_only_for_those_whom_it_lets_in(site):
    root = site.user("root", admin=True)
    assert 'href="/admin/"' in site.pages(root).get("/runs/").text
    User.objects.update(is_staff=False)
    assert 'href="/admin/"' not in site.pages(root).get("/runs/").text


def test_a_choice_about_an_undo_is_refused_once_it_has_stopped_for_another_reason(site, store):
    store.put(a="1")
    run = Run.objects.get()
    Run.objects.update(state="completed", ended_at=run.started_at, rollback_by="ada")
    Action.objects.update(undo_state="failed", undo_detail="The server said no.")
    page = Page(site.pages(store.approver), f"/runs/{run.id}/")
    Action.objects.update(undo_state="unknown")

    refused = page.press("Leave it applied")

    assert ("out of date" in refused.text, Action.objects.get().undo_state) == (True, "unknown")
    Page(page.client, answer=refused).press("Leave it applied")
    assert Action.objects.get().undo_state == "kept"


def test_a_run_is_not_ended_with_a_label_that_the_page_did_not_warn_of(site, store):
    writer = site.caller("writer")
    writer.call("get", key="a")
    page = Page(site.pages(site.user("root", admin=True)), f"/runs/{Run.objects.get().id}/end/")
    writer.call("echo")

    refused = page.press("End the run")

    assert ("no longer see untrusted" in words(refused), Run.objects.get().state) == (True, "running")
    Page(page.client, answer=refused).press("End the run")
    assert Run.objects.get().state == "completed"


def test_an_old_page_always_pauses_and_never_lifts_a_later_pause(site):
    site.apply()
    running = Page(site.pages(site.user("root", admin=True)), "/")
    paused = Page(running.client, answer=running.press("Pause all agents"))
    set_paused(False, actor="colleague")
    again = Page(running.client, answer=running.press("Pause all agents"))

    assert ("paused all agents again" in paused.press("Resume").text, current_policy().paused) == (True, True)
    site.key("reader")
    again.press("Resume")
    assert not current_policy().paused


def test_an_authenticators_secret_outlasts_a_reload_and_an_old_page_does_not_remove_a_later_app(site):
    site.user("ada")
    client = log_in()
    scanned = offered_secret(client.get("/security/totp/"))
    assert enrol(client)[0] == scanned
    assert "make new ones" in client.post("/security/totp/", {"code": code(scanned)}, follow=True).text
    removal = Page(client, "/security/totp/remove/")
    removal.press("Remove")
    assert enrol(client)[0] != scanned

    assert "still on" in removal.press("Remove").text
    assert "each login needs a code" in client.get("/security/").text
