import csv
import io
import json
import re
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError
from django.utils import timezone

from gateway.audit import exports
from gateway.audit.index import following
from gateway.audit.log import Kind
from gateway.web.audit import download
from gateway.web.audit import pages as audit
from tests.audit.index.finding import call


@pytest.fixture
def pages(site, auditor):
    return site.pages(auditor)


def listed(pages, **query):
    return [int(seq) for seq in re.findall(r">#(\d+)<", pages.get("/audit/", query).text)]


def table(site, *options):
    return list(csv.DictReader(io.StringIO(site.command("audit", "export", "--format=csv", *options).lstrip("\ufeff"))))


def test_a_search_finds_the_call_just_made_shows_its_start_and_says_how_many_match(site, pages, approver, monkeypatch):
    first = call({"command": "rm -rf <b>\u202e Übersicht", "more": "x" * 100_000}, tool="shell")
    text = pages.get("/audit/", {"q": "rm -rf"}).text
    assert "<h2>1 entry matches</h2>" in text and f">#{first}<" in text
    for shown in (text, pages.get("/").text):
        assert "{&quot;command&quot;:&quot;rm -rf &lt;b&gt;" in shown
        assert "\u202e" not in shown and "x" * 100 not in shown
    others = [call({"title": "ÜBERSICHT"}) for _ in range(4)]
    monkeypatch.setattr(audit, "PAGE_SIZE", 2)
    for place, rows in (({}, others[:1:-1]), ({"before": others[1]}, [others[0], first])):
        assert "<h2>5 entries match</h2>" in pages.get("/audit/", {"q": "übersicht", **place}).text
        assert listed(pages, q="übersicht", **place) == rows
    monkeypatch.setattr(audit, "SEARCH_SPAN", 3)
    assert "At least 3 entries match" in pages.get("/audit/?q=übersicht").text
    assert listed(pages, q="übersicht", before=others[1]) == [others[0], first]
    assert listed(pages, q="übersicht", after=0) == [others[0], first]
    assert site.pages(approver).get("/audit/?q=rm").status_code == 403
    assert "rm -rf" not in site.pages(approver).get("/").text


def test_a_search_or_export_says_so_when_the_index_is_behind(pages, monkeypatch):
    numbers = [call({"text": "word"}) for _ in range(3)]
    monkeypatch.setattr(following, "BATCH", 1)
    for module in (audit, download):
        monkeypatch.setattr(module, "PAGE_SECONDS", 0)
    text = pages.get("/audit/?q=word").text
    assert f"The newest {numbers[-1] - 1} entries are still being indexed" in text and "among those searched" in text
    refused = pages.get("/audit/export.csv?person=bo")
    assert (refused.status_code, "Nothing was exported" in refused.text) == (503, True)


def test_until_takes_in_all_of_its_minute_second_or_day_on_the_page_and_in_exports(site, pages, monkeypatch):
    numbers = []
    for moment in ((8, 1, 34, 59), (8, 1, 35, 0, 5), (8, 1, 35, 59, 999_999), (8, 1, 36), (9, 0, 0)):
        with monkeypatch.context() as clock:
            clock.setattr(timezone, "now", lambda moment=moment: datetime(2999, 1, *moment, tzinfo=UTC))
            numbers.append(call({}))
    for name, value, count in [
        ("until", "2999-01-08T01:35", 3),
        ("until", "2999-01-08 02:35+01:00", 3),
        ("until", "2999-01-08T01:35:00", 2),
        ("until", "2999-01-08T01:35:00.000001", 1),
        ("until", "2999-01-08", 4),
        ("day", "2999-01-08", 4),
        ("until", "9999-12-31", 5),
    ]:
        assert listed(pages, kind="call", **{name: value})[::-1] == numbers[:count], value
        assert [int(row["seq"]) for row in table(site, "--kind=call", f"--{name}={value}")] == numbers[:count]
    assert listed(pages, since="2999-01-08T01:35", until="2999-01-08T01:35") == numbers[2:0:-1]


def test_a_period_that_cannot_be_is_refused_with_its_cause(site, pages):
    for query, cause in {
        "since=2027-01-09T00:00&until=2027-01-08T00:00": "later than Until",
        "day=2027-01-09&until=2027-01-08": "outside Since and Until",
        "before=9&after=2": "not both",
    }.items():
        for path in ("/audit/", "/audit/export.jsonl"):
            answer = pages.get(f"{path}?{query}")
            assert (answer.status_code, cause in answer.text) == (400, True), query
    with pytest.raises(CommandError, match="--since: It is later than Until"):
        site.command("audit", "export", "--since=2027-01-09", "--until=2027-01-08")


def test_a_table_says_how_each_person_voted_and_keeps_its_released_columns(site, pages):
    no = call({"note": "=1+1"}, Kind.VOTE, actor="bo", approve=False)
    call(None, Kind.VOTE, actor="ada", approve=True)
    mine = call({"text": "y" * 40_000}, person="bo")
    call("=cmd", Kind.OUTCOME, person="=bo")
    assert (listed(pages, person="bo"), listed(pages, vote="rejected")) == ([mine, no], [no])
    votes = table(site, "--kind=vote")
    assert [(row["actor"], row["vote"]) for row in votes] == [("bo", "rejected"), ("ada", "approved")]
    assert list(votes[0]) == [*exports.COLUMNS, "hash", "line", "person", "vote"]
    noted, long = table(site, "--person=bo", "--payloads")
    assert (noted["payload"], long["person"], len(long["payload"])) == ('{"note":"=1+1"}', "bo", 16_001)
    assert table(site, "--kind=outcome")[0]["person"] == "'=bo"


def test_an_export_with_payloads_verifies_offline_and_leaves_out_sealed_ones(site):
    call({"command": "rm -rf é\u2028"})
    call({"key": "the target"}, Kind.UNDO, sealed=True)
    call(None)
    text, file = site.command("audit", "export", "--payloads"), site.folder / "log.jsonl"
    records = [json.loads(line) for line in text.split("\n")[:-1]]
    assert "".join(record["line"] + "\n" for record in records) == site.command("audit", "export")
    assert [record.get("payload", {}).get("body") for record in records] == ['{"command":"rm -rf é\u2028"}', None, None]
    file.write_text(text, encoding="utf-8")
    assert "Payloads that match their digests: 1." in site.command("audit", "verify", "--log", file)
    for forged in (
        text.replace("rm -rf", "ls"),
        text.replace('"salt":"', '"salt":"z'),
        text.replace("}\n", ',"x":1}\n'),
    ):
        file.write_text(forged, encoding="utf-8")
        with pytest.raises(CommandError, match="Entry 1 "):
            site.command("audit", "verify", "--log", file)
