import json
import re
from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from gateway.identity.keys import key_digest
from gateway.models import Agent, Key
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy


@pytest.fixture(autouse=True)
def reader(site):
    with governed_change("test"):
        Agent.objects.create(name="reader")


def listed(site):
    return json.loads(site.command("keys", "list", "--json"))


def test_create_prints_only_the_key_and_no_listing_or_entry_repeats_it(site):
    printed = site.command("keys", "create", "reader", "--label", "laptop", "--expires", "2h")
    assert re.fullmatch(r"gsk_[0-9a-f]{64}\n", printed)
    [key] = listed(site)
    assert current_policy().keys == {key_digest(printed.strip()): key["id"]}
    assert (key["agent"], key["label"], key["state"]) == ("reader", "laptop", "active")
    assert round((datetime.fromisoformat(key["expires_at"]) - timezone.now()) / timedelta(hours=1)) == 2
    assert printed.strip() not in str(key) + site.command("keys", "list") + site.command("audit", "export")
    assert site.entries()[-1]["actor"].startswith("host:")


def test_a_key_is_revoked_by_its_id_or_by_the_leaked_key_itself(site):
    leaked, _, _ = (site.key("reader") for _ in range(3))
    assert leaked not in site.command("keys", "revoke", leaked)
    site.command("keys", "revoke", listed(site)[1]["id"])
    assert [key["state"] for key in listed(site)] == ["revoked", "revoked", "active"]
    assert len(current_policy().keys) == 1


@pytest.mark.parametrize("unknown", ["key_0", "gsk_mistyped"])
def test_revoking_an_unknown_key_is_refused_without_echoing_a_secret(site, unknown):
    with pytest.raises(CommandError, match="keys list") as refusal:
        site.command("keys", "revoke", unknown)
    assert refusal.value.returncode == 2 and "gsk_" not in str(refusal.value)


def test_the_list_shows_what_is_in_force_whatever_was_done_to_the_rows(site):
    site.key("reader", expires_at=timezone.now())
    site.key("reader", label="marked")
    site.key("reader", label="deleted")
    Key.objects.filter(label="marked").update(revoked_at=timezone.now())
    Key.objects.filter(label="deleted").delete()
    assert [key["state"] for key in listed(site)] == ["expired", "active", "active"]


def test_a_label_cannot_steer_the_terminal(site):
    label = "a\x1b[2J\x9b\u202e\nb"
    site.key("reader", label=label)
    assert site.command("keys", "list").endswith("a\\u001b[2J\\u009b\\u202e\\nb\n")
    assert site.command("keys", "list", "--json").isascii()
    assert listed(site)[0]["label"] == label


def test_an_empty_list_says_what_to_do_and_is_an_empty_array(site):
    assert "keys create" in site.command("keys", "list")
    assert listed(site) == []
