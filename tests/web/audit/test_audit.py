import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from gateway.audit.chain import entry_hash
from gateway.audit.log import Kind, locked_log
from gateway.models import AuditEntry, Payload
from gateway.web.audit import pages as audit
from tests.audit.forgery import drop_triggers


@pytest.fixture
def pages(site, auditor):
    with locked_log() as log:
        while log.next_seq <= 240:
            agent = "odd" if log.next_seq % 2 else "even"
            log.append(Kind.CALL, agent=agent, tool="<i>\u202e", verdict="deny", payload={"key": "<b>"})
    return site.pages(auditor)


def walk(pages, query, rel):
    while True:
        text = pages.get(f"/audit/{query}").text
        yield [int(seq) for seq in re.findall(r">#(\d+)<", text)]
        if not (link := re.search(rf'rel="{rel}" href="([^"]+)"', text)):
            return
        query = html.unescape(link[1])


def test_paging_keeps_its_filter_and_lists_each_entry_once(pages):
    older = list(walk(pages, "?agent=even", "next"))
    # The log begins with the entries that made the auditor.
    assert [entry.kind for entry in AuditEntry.objects.filter(seq__lte=2)] == [Kind.ACCOUNT] * 2
    assert [seq for page in older for seq in page] == list(range(240, 2, -2))
    assert list(walk(pages, f"?agent=even&before={older[1][-1]}", "prev")) == older[::-1]


def test_a_page_neither_counts_the_log_nor_skips_through_it(pages):
    with CaptureQueriesContext(connection) as queries:
        pages.get("/audit/?before=100&verdict=deny")
    of_log = [query["sql"] for query in queries if "gateway_auditentry" in query["sql"]]
    assert of_log
    assert all("LIMIT" in sql and "COUNT" not in sql and "OFFSET" not in sql for sql in of_log)


def test_a_filter_by_time_leaves_out_what_came_later(pages):
    assert next(walk(pages, "?until=2999-01-01T00:00", "next"))[0] == 240
    assert "No entry matches" in pages.get("/audit/?until=2001-01-01T00:00").text


def test_an_invalid_filter_is_refused_and_not_ignored(pages):
    for query in ("verdict=perhaps", "before=x", f"after={2**70}", "agent=%00", "until=soon"):
        answer = pages.get(f"/audit/?{query}")
        assert (answer.status_code, "Nothing was searched" in answer.text) == (400, True), query
    assert pages.get(f"/audit/{2**70}/").status_code == 404


def test_an_entry_shows_its_hash_and_payload_as_text(pages):
    text = pages.get("/audit/7/").text
    assert entry_hash(AuditEntry.objects.get(seq=7).line.encode()) in text
    assert "&lt;b&gt;" in text
    assert "agrees with its neighbours" in text
    assert not re.search("<i>|<b>|\u202e", text + pages.get("/audit/").text)


def test_a_changed_payload_an_erased_one_and_a_forged_line_are_told_apart(pages):
    Payload.objects.filter(seq=7).update(body='{"key":"other"}')
    assert "does not have the digest" in pages.get("/audit/7/").text
    Payload.objects.filter(seq=7).delete()
    assert "has been erased" in pages.get("/audit/7/").text
    AuditEntry.objects.create(seq=241, line="not JSON", kind="call", at=AuditEntry.objects.first().at)
    assert "not an audit entry" in pages.get("/audit/").text
    assert "does not follow from" in pages.get("/audit/241/").text
    assert "beyond the log" in pages.get("/").text


def test_two_broad_filters_search_a_span_at_a_time_and_a_narrow_one_the_whole_log(site, auditor, writer, monkeypatch):
    monkeypatch.setattr(audit, "SEARCH_SPAN", 3)
    for tool in ("get", "echo", "echo", "echo", "echo"):
        writer.call(tool, key="a")
    pages = site.pages(auditor)

    def search(query):
        texts, following = [], [f"?{query}"]
        while following:
            texts.append(pages.get("/audit/" + following[0].replace("&amp;", "&")).text)
            following = re.findall(r'rel="next" href="([^"]+)"', texts[-1])
        return "Searched entries" in texts[0], [int(seq) for seq in re.findall(r">#(\d+)<", "".join(texts))][::-1]

    for spanned, tool in ((True, "echo"), (False, "get")):
        calls = [entry["seq"] for entry in site.entries(kind="call", tool=tool)]
        assert search(f"kind=call&tool={tool}") == (spanned, calls)


def test_the_pages_still_show_an_entry_whose_bytes_or_salt_are_damaged(pages):
    # PostgreSQL stores only valid UTF-8.
    damage = "chr(1)" if connection.vendor == "postgresql" else "CAST(x'ff' AS TEXT)"
    drop_triggers()
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE gateway_auditentry SET line = line || {damage} WHERE seq = 239")
        cursor.execute(f"UPDATE gateway_payload SET body = body || {damage} WHERE seq = 8")
    Payload.objects.filter(seq=7).update(salt="zz")
    for path, sign in [
        ("/audit/7/", "does not have the digest"),
        ("/audit/8/", "does not have the digest"),
        ("/audit/239/", "records a different hash"),
        ("/audit/240/", "does not follow"),
        ("/audit/", "broken link"),
        ("/", "not an audit entry"),
    ]:
        assert sign in pages.get(path).text, path


def test_a_time_that_has_no_utc_form_is_an_invalid_filter(pages):
    for path in ("/audit/", "/audit/export.csv"):
        for query in ({"since": "0001-01-01T00:00+14:00"}, {"until": "9999-12-31T23:59-14:00"}):
            assert pages.get(path, query).status_code == 400


@pytest.mark.slow
def test_names_in_the_list_are_not_broken_across_lines_beside_a_long_one(auditor, open_page):
    with locked_log() as log:
        log.append(Kind.CALL, agent="treasurer", tool="long " * 24, verdict="deny", rule="screen_before_transfer")
    page = open_page(auditor, "/audit/", viewport={"width": 1440, "height": 900})
    lines = "(cell) => { const all = new Range(); all.selectNodeContents(cell); return all.getClientRects().length }"
    assert page.locator("td.who").first.evaluate(lines) == 1
