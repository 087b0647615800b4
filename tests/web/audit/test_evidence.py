import csv
import io
import re
import threading
from datetime import timedelta

import httpx2
import pytest
from django.utils import timezone
from playwright.sync_api import expect

from gateway.audit import stored
from gateway.audit.checkpoints import signing
from gateway.models import AuditEntry, Inspection
from gateway.web.audit import pages as audit
from tests.audit.forgery import add_calls, drop_triggers

HTMX = {"HX-Request": "true"}


def verified(pages):
    assert pages.post("/audit/verify/").status_code == 302
    for thread in threading.enumerate():
        if thread.name == "govsite-verifier":
            thread.join()
    return pages.get("/audit/verify/", headers=HTMX).text


def test_verify_points_at_the_first_bad_entry(site, auditor):
    add_calls(5)
    pages = site.pages(auditor)
    assert "verified</span> 7 entries" in verified(pages)
    assert "broken link" not in pages.get("/audit/").text
    drop_triggers()
    AuditEntry.objects.filter(seq=4).update(line=AuditEntry.objects.get(seq=4).line.replace('"no"', '"ok"'))
    assert 'href="/audit/4/"' in verified(pages)
    assert pages.get("/audit/").text.count("broken link") == 1


def test_a_verification_in_another_process_is_shown_and_joined_until_it_falls_silent(site, auditor):
    Inspection.objects.create(asked_by="other", total=9, done=4, updated_at=timezone.now())
    pages = site.pages(auditor)
    assert "4 of 9" in verified(pages)
    Inspection.objects.update(updated_at=timezone.now() - timedelta(minutes=2))
    assert "did not finish" in pages.get("/audit/").text
    assert "verified</span>" in verified(pages)


def test_a_checkpoint_is_marked_in_the_chain_and_can_be_downloaded(site, auditor):
    checkpoint, pages = signing.make(), site.pages(auditor)
    assert "Checkpoint</a> of the first 2 entries" in pages.get("/audit/").text
    assert pages.get("/audit/checkpoints/2/").text == checkpoint.note
    assert pages.get("/audit/checkpoints/1/").status_code == 404


def test_a_search_says_how_far_it_looked_and_goes_on_from_there(site, auditor, monkeypatch):
    monkeypatch.setattr(audit, "SEARCH_SPAN", 4)
    add_calls(1, tool='a "Needle"')
    add_calls(5)
    pages = site.pages(auditor)
    text = pages.get("/audit/", {"q": '"n'}).text
    assert "Searched entries 5 to 8" in text and "before=5" in text
    assert re.findall(r">#(\d+)<", pages.get("/audit/", {"q": '"n', "before": 5}).text) == ["3"]
    assert "No entry matches" in pages.get("/audit/?since=2999-01-01T00:00").text


def test_an_export_streams_the_exact_lines_or_cells_that_are_no_formulas(site, auditor, monkeypatch):
    monkeypatch.setattr(stored, "_PAGE", 2)
    for tool in ("=1+1", " @SUM(A1)", "\t-2", 'a","=1'):
        add_calls(1, tool=tool)
    cookies = {name: cookie.value for name, cookie in site.pages(auditor).cookies.items()}
    with httpx2.Client(base_url=site.serve(), cookies=cookies) as client:
        lines, table = client.get("/audit/export.jsonl"), client.get("/audit/export.csv?kind=call")
        assert client.get("/audit/export.csv?kind=other").status_code == 400
    assert (lines.text, lines.headers["transfer-encoding"]) == (site.command("audit", "export"), "chunked")
    rows = csv.DictReader(io.StringIO(table.content.decode("utf-8-sig")))
    assert [row["tool"] for row in rows] == ["'=1+1", "' @SUM(A1)", "\\t-2", 'a","=1']


def test_only_an_auditor_verifies_or_exports(site, approver):
    pages = site.pages(approver)
    for path in ("verify/", "export.csv", "export.jsonl", "checkpoints/1/"):
        assert pages.get(f"/audit/{path}", headers=HTMX).status_code == 403
    assert (pages.post("/audit/verify/").status_code, Inspection.objects.exists()) == (403, False)


@pytest.mark.slow
def test_the_verify_button_reports_in_place_and_the_list_follows_the_log(site, auditor, open_page):
    page = open_page(auditor, "/audit/")
    page.get_by_role("button", name="Verify").click()
    expect(page.locator("#verification")).to_contain_text("verified 2 entries", timeout=20_000)
    page.mouse.move(0, 0)
    add_calls(1, tool="arrival")
    expect(page.locator("#entries")).to_contain_text("arrival", timeout=20_000)
