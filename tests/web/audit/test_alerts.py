from contextlib import suppress
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError

from gateway.audit import alarms
from gateway.audit.chain import Verification, entry_hash
from gateway.audit.checkpoints import signing
from gateway.models import Alarm, AuditEntry, Checkpoint, LogHead
from gateway.runtime.jobs import periodic
from tests.audit.forgery import add_calls, drop_triggers, rewrite
from tests.web.audit.test_evidence import verified
from tests.web.plans import words

ALERT = "The audit log does not verify."


@pytest.fixture
def pages(site, auditor):
    """An auditor's, with a log of seven entries."""
    add_calls(5)
    return site.pages(auditor)


def reword(seq, old='"no"', new='"ok"'):
    line = AuditEntry.objects.get(seq=seq).line.replace(old, new)
    AuditEntry.objects.filter(seq=seq).update(line=line)
    return line


def command(site, *arguments):
    with suppress(CommandError):
        site.command(*arguments)


FINDERS = {
    "page": lambda site, pages: verified(pages),
    "command": lambda site, pages: command(site, "audit", "verify"),
    "restored": lambda site, pages: command(site, "restored"),
    "signer": lambda site, pages: periodic.do_what_is_due(),
}


@pytest.mark.parametrize("finder", FINDERS)
def test_the_pages_name_a_changed_entry_until_a_whole_check_passes(site, pages, finder):
    verified(pages)
    drop_triggers()
    reword(4)
    FINDERS[finder](site, pages)
    overview, card = pages.get("/"), pages.get("/audit/").text
    assert f"{ALERT} Entry 4 does not have the hash" in words(overview) and 'href="/audit/4/">Open' in overview.text
    assert ("does not verify</span> Entry 4" in card, "verified</span>" in card) == (True, False)
    reword(4, '"ok"', '"no"')
    signing.make()
    assert ALERT in pages.get("/").text
    site.command("audit", "verify")
    assert not any("does not verify" in pages.get(path).text for path in ("/", "/audit/"))


def test_signing_on_past_a_changed_entry_neither_clears_nor_replaces_its_alert(pages):
    signing.make()
    drop_triggers()
    reword(7)
    periodic.do_what_is_due()
    add_calls(1)
    assert signing.make().size == 8
    assert f"{ALERT} Entry 7" in words(pages.get("/"))
    reword(8)
    with pytest.raises(signing.CannotSign):
        signing.make()
    assert f"{ALERT} Entry 7" in words(pages.get("/"))


@pytest.mark.parametrize("then", ["nothing", "more entries", "the head too"])
def test_the_last_entry_that_a_checkpoint_covers_is_named(pages, then):
    signing.make()
    drop_triggers()
    line = reword(7)
    if then == "more entries":
        add_calls(2)
        Checkpoint.objects.all().delete()
    elif then == "the head too":
        LogHead.objects.update(hash=entry_hash(line.encode()))
    card = verified(pages)
    assert "Entry 7 is not the one that a checkpoint covers" in card and 'href="/audit/7/"' in card
    assert "agrees with its neighbours" not in pages.get("/audit/7/").text


def test_what_a_checkpoint_from_elsewhere_showed_is_not_cleared_by_a_check_without_it(site, pages):
    (kept := site.folder / "kept").write_text(signing.make().note, encoding="utf-8")
    rewrite()
    Checkpoint.objects.all().delete()
    (site.home / "last-checkpoint").unlink()
    signing.make()
    assert "verified</span>" in verified(pages)
    command(site, "audit", "verify", "--key", site.command("audit", "key").strip(), "--checkpoint", kept)
    assert "The first 7 entries are not those" in verified(pages)
    site.command("audit", "key", "--rotate", "--new-origin")
    assert "verified</span>" in verified(pages)


def test_a_check_does_not_clear_what_was_found_while_it_ran(pages):
    found = Verification(0, "", "Entry 3 has been changed.", 3)
    alarms.record_part_check(found)
    assert signing.verify_installation(progress=lambda done: alarms.record_part_check(found))[0]
    assert alarms.standing(Alarm.Check.VERIFY).suspect == 3


def test_the_overview_says_why_the_log_cannot_be_signed_and_tells_an_approver_nothing(site, pages, approver):
    signing.make()
    (site.home / "secrets/checkpoint-key").unlink()
    periodic.do_what_is_due()
    assert "The audit log cannot be signed. This log" in words(pages.get("/"))
    assert "audit log" not in site.pages(approver).get("/").text


def test_pages_show_what_an_entrys_line_says_and_warn_of_columns_that_differ(pages):
    add_calls(1, verdict="deny", tool="get")
    assert "agrees with its neighbours" in pages.get("/audit/8/").text
    drop_triggers()
    columns = {"verdict": "allow", "kind": "forged", "run": "forged", "at": datetime(2001, 2, 3, tzinfo=UTC)}
    AuditEntry.objects.filter(seq=8).update(**columns)
    entry, log, overview = (pages.get(path).text for path in ("/audit/8/", "/audit/", "/"))
    assert "differs from the columns that index it: kind, run, verdict, at." in entry
    assert ("agrees with its neighbours" in entry, log.count("columns changed")) == (False, 1)
    assert not any("forged" in text or "2001-02-03" in text for text in (entry, log, overview))
