import json
from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from gateway.models import Key, Run
from gateway.registry.in_force import current_policy
from gateway.runtime.state import runs
from tests.admin.conftest import Admin


def listed(site):
    return json.loads(site.command("keys", "list", "--json"))


def hours_left(key):
    return round((datetime.fromisoformat(key["expires_at"]) - timezone.now()) / timedelta(hours=1))


def rotate(site, *arguments):
    return site.command("keys", "rotate", *arguments).strip()


def test_the_old_key_works_for_the_overlap_and_its_labels_pass_to_the_new(site):
    site.apply(tools={"get": {"labels": ["untrusted"]}})
    first = site.caller(key=site.command("keys", "create", "reader", "--label", "ci", "--expires", "100h").strip())
    first.call("get", key="a")
    unused = rotate(site, first.key)
    assert [(key["label"], hours_left(key)) for key in listed(site)] == [("ci", 24), ("ci", 100)]
    assert first.call("echo", text="hello").verdict == "allow"

    third = site.caller(key=rotate(site, unused, "--overlap", "0", "--expires", "2h"))
    assert site.caller(key=unused).post("tools/list").status_code == 401
    assert third.call("echo", text="hello").verdict == "allow"
    old, _, new = listed(site)
    assert Run.objects.get(key=new["id"]).labels == ["untrusted"]
    with pytest.raises(CommandError, match="has been replaced"):
        rotate(site, old["id"])
    rotate(site, new["id"], "--overlap", "7d")
    assert hours_left(listed(site)[2]) == 2


def test_last_use_is_listed_and_is_not_written_by_each_call(site, monkeypatch):
    site.apply()
    caller = site.caller("reader")
    assert listed(site)[0]["last_used_at"] is None
    monkeypatch.setattr(runs, "_IDLENESS_GRAIN", timedelta(hours=1))
    caller.call("echo", text="hello")
    first = listed(site)[0]["last_used_at"]
    caller.call("echo", text="hello")
    assert listed(site)[0]["last_used_at"] == first is not None
    monkeypatch.setattr(runs, "_IDLENESS_GRAIN", timedelta(0))
    caller.call("echo", text="hello")
    assert listed(site)[0]["last_used_at"] > first


def test_the_admin_rotates_one_key_and_shows_the_new_one_once(site):
    site.apply()
    admin = Admin(site, site.user("ada", admin=True))
    site.key("reader", launcher=True)
    old = Key.objects.get()
    assert "How long the old key" in admin.act("rotate", old).text
    assert "is not a duration" in admin.act("rotate", old, overlap="soon").text
    secret = admin.act("rotate", old, overlap="1h").context["secret"]
    assert (hours_left(listed(site)[0]), listed(site)[1]["launcher"]) == (1, True)
    assert site.entries()[-1]["summary"] == f"Rotate key {old.id}"
    assert "has been replaced" in admin.act("rotate", old, overlap="1h").text
    assert "Select one key" in admin.act("rotate", *Key.objects.all()).text
    assert len(current_policy().keys) == 2
    assert "Last used" in admin.text(Key, "list") and secret not in admin.text(Key, "list")
