import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from gateway.audit.index import text
from gateway.audit.index.following import catch_up
from gateway.audit.index.search import Search, Span
from gateway.audit.log import Kind, locked_log
from gateway.models import AuditEntry, IndexedEntry, Payload
from tests.audit.index.finding import call, find


def test_any_part_of_an_argument_is_found_whatever_its_case_and_spacing(site):
    shell = call({"command": "cd /srv && rm  -rf build", "cwd": "/srv/project/old_builds"})
    words = call({"argv": ["rm", "-rf", "/tmp/x"], "retries": 3, "force": True})
    mail = call({"to": [{"address": "Ada@Example.com"}], "subject": "Übersicht der Straße", "body": "東京都の予算\0"})
    sql = call({"query": 'DELETE\n  FROM "orders"\n WHERE id = 7'}, Kind.RELEASE)
    edit = call({"path": "C:\\Users\\dbPassword.txt"}, Kind.EDIT, message="Größe")
    call({"command": "rm x; ls -rf", "a": "rm", "b": "-rf"})
    expected = {
        "rm -rf": [shell, words],
        "/project/old_b": [shell],
        "retries: 3": [words],
        "force: true": [words],
        "ada@example.com": [mail],
        "übersicht": [mail],
        "U\u0308BERSICHT": [mail],
        "strasse": [mail],
        "京都": [mail],
        "都の予算": [mail],
        'delete from "orders" where id = 7': [sql],
        "users\\db": [edit],
        "password": [edit],
        "GRÖSSE": [edit],
        "rm -fr": [],
        "ubersicht": [],
    }
    assert {query: find(query) for query in expected} == expected


def test_what_is_typed_is_never_a_pattern_or_query_syntax(site):
    call({"text": "alpha beta gamma 100 percent"})
    queries = (
        "alpha OR beta",
        "alp*",
        "a%a",
        "al_ha",
        "NEAR(alpha beta)",
        '"alpha"',
        "about:alpha",
        "'; --",
        "\\",
        "%s",
    )
    assert [query for query in queries if find(query)] == []
    literal = call({"text": " ".join(queries)})
    assert [query for query in queries if find(query) != [literal]] == []


def test_results_notes_sealed_arguments_and_deleted_payloads_are_never_found(site):
    call({"content": "hidden result"}, Kind.OUTCOME)
    call({"note": "hidden note"}, Kind.VOTE)
    call({"key": "hidden target"}, Kind.UNDO, sealed=True)
    call({"key": "hidden anyway"}, sealed=True)
    plain = call({"key": "hidden nowhere"})
    assert find("hidden") == find("hi") == [plain]
    assert list(IndexedEntry.objects.exclude(arguments="").values_list("seq", flat=True)) == [plain]
    Payload.objects.filter(seq=plain).delete()
    assert find("hidden") == []


def test_huge_arguments_are_indexed_within_a_bound_by_their_ends_and_their_short_values(site):
    filler = "ﷺ filler " * 100_000
    huge = call({"content": f"opening {filler} middle {filler} closing", "path": "/srv/report.txt"})
    many = call({"rows": [[number] for number in range(50_000)], "table": "ledger"})
    assert find("opening") == find("closing") == find("/srv/report") == [huge]
    assert (find("middle"), find("table: ledger")) == ([], [many])
    assert max(len(row.arguments) for row in IndexedEntry.objects.all()) <= text.MOST_CHARACTERS


def test_a_hash_is_found_in_an_entry_and_in_arguments(site):
    first = call({"n": 1})
    digest = AuditEntry.objects.get(seq=first).fields["digest"]
    quoting = call({"sha256": digest})
    assert find(digest) == [first, quoting]


def test_filters_combine_and_a_person_is_whoever_acted_or_was_acted_for(site):
    for_bo = call({"to": "carol"}, person="bo", rule="small", reason="rule", agent="clerk")
    call({"to": "carol"}, person="bob", reason="read", agent="clerk")
    no = call(None, Kind.VOTE, actor="bo", approve=False)
    yes = call(None, Kind.VOTE, actor="ada", approve=True)
    by_bo = call(None, Kind.POLICY, actor="admin:bo")
    call(None, Kind.POLICY, actor="host:bo")
    assert find(person="bo") == [for_bo, no, by_bo]
    assert (find(names={"vote": ["approved"]}), find(person="bo", names={"vote": ["rejected"]})) == ([yes], [no])
    assert find("carol", person="bo", columns={"agent": "clerk"}, names={"rule": ["small"]}) == [for_bo]
    assert find(names={"reason": ["read", "rule"]}) == [for_bo, for_bo + 1]


def test_the_rarest_filter_decides_how_far_one_look_gets(site):
    with locked_log() as log:
        for number in range(1, 31):
            text = "rare common" if number == 2 else "common"
            log.append(Kind.CALL, agent="odd" if number == 3 else "usual", payload={"text": text})
    catch_up()

    def look(text, agent):
        found = Search(text=text, columns={"agent": agent}).look(Span(low=1, high=30, most=5))
        return found.numbers, found.low

    assert (look("rare", "usual"), look("common", "odd")) == (([2], 1), ([3], 1))
    assert look("common", "usual") == ([30, 29, 28, 27, 26], 26)


@pytest.mark.slow
def test_no_search_reads_a_whole_table(site):
    with locked_log() as log:
        for number in range(4000):
            log.append(Kind.CALL, agent="clerk", person=f"p{number}", payload={"text": f"common {number * 7919}"})
    catch_up()
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM ANALYZE")
            # It would rightly read so small a table whole.
            cursor.execute("SET enable_seqscan = off")
        with CaptureQueriesContext(connection) as queries:
            for search in (Search(text="common 79190", columns={"agent": "clerk"}), Search(text="common", person="p7")):
                assert search.look(Span(low=1, high=4000, most=50)).numbers
        plans = ""
        for query in queries.captured_queries:
            cursor.execute(f"{connection.ops.explain_query_prefix()} {query['sql']}")
            plans += "\n".join(row[-1] for row in cursor.fetchall()) + "\n"
    assert "gateway_textindex" in plans and "indexed_person" in plans
    assert not any(
        scan in plans for scan in ("Seq Scan", "SCAN gateway_auditentry", "SCAN gateway_indexed", "SCAN U")
    ), plans
