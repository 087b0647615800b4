"""A form acts once: after a double click, after a reload, and when two sends arrive together."""

import copy
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from gateway.admin import keys as key_pages
from gateway.models import Agent, Key, Scope, SentForm
from gateway.registry.in_force import current_policy
from gateway.web.forms import sends
from tests.rig.forms import Page

ADD_KEY = "/admin/gateway/key/add/"


@pytest.fixture
def root(site):
    site.apply(agents={"writer": {"used_by": ["staff"]}})
    return site.user("root", "staff", admin=True)


@pytest.fixture
def new_key(site, root):
    """The admin's form, filled in."""
    client = site.pages(root)
    return client, *Page(client, ADD_KEY).sent_by("Save", agent=Agent.objects.get(name="reader").pk)


def secret_in(answer):
    return "".join(set(re.findall(r"gsk_\w+", answer.text)))


def test_a_reload_names_the_key_that_was_made_and_does_not_show_it(new_key):
    client, path, fields = new_key
    secret = secret_in(client.post(path, fields))
    again = client.post(path, fields, follow=True)
    assert (len(secret), secret_in(again)) == (68, "")
    assert f"already made {Key.objects.get().id}" in again.text
    assert secret not in str([*SentForm.objects.values(), client.cookies, dict(client.session)])


def test_a_double_click_whose_first_answer_is_dropped_still_shows_the_key_but_not_for_long(new_key, monkeypatch):
    client, path, fields = new_key

    def send_and_drop_the_answer():
        cookies = copy.deepcopy(client.cookies)
        answer, client.cookies = client.post(path, fields, follow=True), cookies
        return answer

    first, second = send_and_drop_the_answer(), send_and_drop_the_answer()
    assert secret_in(first) == secret_in(second) != ""
    assert "no-store" in second["Cache-Control"]
    monkeypatch.setattr(sends, "ANSWER_SECONDS", -1)
    assert secret_in(send_and_drop_the_answer()) == ""
    assert Key.objects.count() == 1


def test_two_sends_at_once_make_one_key_and_both_show_it(site, root, new_key, monkeypatch):
    client, path, fields = new_key
    other, both_looked, create = site.pages(root), threading.Barrier(2), SentForm.objects.create

    def create_together(**columns):
        # SQLite has the first in its transaction by now, and holds the second outside.
        if connection.vendor != "sqlite":
            both_looked.wait(30)
        return create(**columns)

    def send(sender):
        with closing(connection):
            both_looked.wait(30)
            return secret_in(sender.post(path, fields))

    monkeypatch.setattr(SentForm.objects, "create", create_together)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(send, (client, other))
    assert (first == second != "", Key.objects.count()) == (True, 1)


def test_a_send_that_was_cut_off_after_its_change_is_not_made_again(new_key, monkeypatch):
    client, path, fields = new_key
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(key_pages.SecretPage, "render", lambda page: 1 / 0)
        client.post(path, fields)
    SentForm.objects.update(at=timezone.now() + timedelta(days=30))
    assert "Check what it did" in client.post(path, fields, follow=True).text
    SentForm.objects.update(at=timezone.now())
    monkeypatch.setattr(sends, "WAIT_SECONDS", 0)
    assert "Check what it did" in client.post(path, fields, follow=True).text
    assert Key.objects.count() == 1


def test_a_double_click_is_told_what_the_first_click_did_and_a_later_repeat_that_it_did_nothing(
    site, root, monkeypatch
):
    page = Page(site.pages(root), "/admin/gateway/scope/add/")
    page.client.post(*page.sent_by("Save", name="read:spare"))
    for _ in range(2):
        assert page.press("Save", name="read:spare").text.count("read:spare</a>” was added successfully") == 1
    Scope.objects.filter(name="read:spare").delete()
    monkeypatch.setattr(sends, "ANSWER_SECONDS", -1)
    assert "already sent that form" in page.press("Save", name="read:spare").text
    assert not Scope.objects.filter(name="read:spare").exists()


def test_a_refused_form_can_be_sent_again_and_so_can_one_with_other_fields(site, root):
    page = Page(site.pages(root), "/admin/gateway/scope/add/")
    for _ in range(2):
        assert "is not a scope" in page.press("Save", name="Not One").text
    for name in ("read:one", "read:two"):
        assert "was added successfully" in page.press("Save", name=name).text


def test_answers_and_then_sends_are_forgotten(site, root):
    page = Page(site.pages(root), "/admin/gateway/scope/add/")
    for name, age in (("read:old", timedelta(days=31)), ("read:recent", timedelta(minutes=1))):
        page.press("Save", name=name)
        SentForm.objects.update(at=timezone.now() - age)
    page.press("Save", name="read:new")
    assert [bool(sent.answer) for sent in SentForm.objects.order_by("at")] == [False, True]


def test_a_person_who_reloads_their_new_key_is_offered_to_rotate_it(site, root):
    home = Page(site.pages(root), "/home/")
    typed = {"agent": "writer", "client": "codex", "label": "laptop"}
    lost = secret_in(home.press("Make the key", **typed))
    old = Key.objects.get()
    offer = Page(home.client, answer=home.press("Make the key", **typed))
    assert (f"already made {old.id}" in offer.text, lost in offer.text) == (True, False)

    rotated, again = offer.press("Rotate it"), offer.press("Rotate it")

    new = Key.objects.get(revoked_at=None)
    assert (list(current_policy().snapshot.keys), new.label, new.person) == ([new.id], "laptop", "root")
    assert secret_in(rotated) not in ("", lost)
    assert ("mcp_servers" in rotated.text, f"already made {new.id}" in again.text) == (True, True)
    stranger = site.pages(site.user("dev-2", "staff"))
    assert stranger.get("/home/keys/", {"made": new.id}).url == "/home/"
    assert stranger.post("/home/keys/", typed | {"rotate": new.id}).status_code == 409
