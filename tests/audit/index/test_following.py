from django.db import OperationalError, connection
from django.utils import timezone

from gateway.audit.index import following
from gateway.audit.index.following import catch_up, indexed_through
from gateway.audit.log import Kind, locked_log, read_head
from gateway.models import IndexedEntry, IndexHead, Payload, Run
from gateway.runtime.jobs import indexing
from gateway.runtime.jobs.erasure import erase_older, erase_run
from govsite.home import DATABASE_FILE
from tests.audit.forgery import drop_triggers
from tests.audit.index.finding import call, find
from tests.rig.serving import eventually


def meanwhile(monkeypatch, act):
    """Once, between the reading of a batch and its storing."""
    read = following._read

    def read_then_act(*bounds):
        monkeypatch.setattr(following, "_read", read)
        batch = read(*bounds)
        act()
        return batch

    monkeypatch.setattr(following, "_read", read_then_act)


def a_run():
    with locked_log() as log:
        return Run.objects.create(id="run_1", standing=False, started_at=log.now).id


def test_each_entry_is_folded_once_though_two_processes_index_it(site, monkeypatch):
    folded = []
    monkeypatch.setattr(following, "BATCH", 2)
    monkeypatch.setattr(following, "FOLDS", [folded.extend])
    numbers = [call({"text": "word " * size}) for size in (1, 50_000, 1, 1, 1)]
    meanwhile(monkeypatch, catch_up)
    assert find("word") == [entry["seq"] for entry in folded] == numbers


def test_arguments_that_are_erased_while_their_batch_is_read_are_not_indexed(site, monkeypatch):
    call({"text": "private"}, run=a_run())
    meanwhile(monkeypatch, lambda: erase_run("run_1", actor="test"))
    catch_up()
    assert IndexedEntry.objects.get(seq=1).arguments == ""


def test_erasing_takes_arguments_out_of_the_index_and_out_of_the_vacuumed_file(site, monkeypatch):
    monkeypatch.setattr(following, "BATCH", 100)
    erased, kept = "ᚠᚢᚦᚨᚱᚲ", "ᛏᛒᛖᛗᛚᛜ"
    call({"text": erased}, run=a_run(), tool="carve")
    with locked_log() as log:
        others = [log.append(Kind.CALL, payload={"text": f"{kept} {number**9}"}) for number in range(300)]
    assert find(erased) == [1]
    erase_run("run_1", actor="test")
    assert (find(erased), find("carve"), find(kept)) == ([], [1], others)
    assert not IndexedEntry.objects.filter(arguments__contains=erased).exists()
    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM")
        connection.close()
        file = (site.home / DATABASE_FILE).read_bytes()
        # The index stores three characters at a time, without the bytes that they share with the term before.
        assert kept[1:3].encode() in file
        assert not [start for start in range(5) if erased[start : start + 2].encode() in file]
        assert IndexHead.objects.values_list("erasures", "purged").get() == (1, 1)


def test_erasing_clears_the_copy_of_a_payload_that_was_deleted_by_hand(site):
    _, other = call({"text": "private"}, run=a_run()), call({"text": "private"})
    catch_up()
    Payload.objects.all().delete()
    copies = IndexedEntry.objects.exclude(arguments="").values_list("seq", flat=True)
    assert (erase_run("run_1", actor="test")["index"], list(copies.all())) == (1, [other])
    assert (erase_older(timezone.now(), actor="test")["index"], list(copies.all())) == (1, [])


def test_a_damaged_entry_or_payload_does_not_stop_the_index(site):
    numbers = [call({"text": "word"}, person=["x" * 9000, "\0"]) for _ in range(4)]
    damage = "chr(1)" if connection.vendor == "postgresql" else "CAST(x'ff' AS TEXT)"
    drop_triggers()
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE gateway_auditentry SET line = 'scribble' || {damage} WHERE seq = 1")
        cursor.execute(f"UPDATE gateway_payload SET body = body || {damage} WHERE seq = 2")
        cursor.execute("DELETE FROM gateway_auditentry WHERE seq = 3")
    assert (find("word"), find("scribble"), indexed_through()) == ([1, 2, 4], [1], numbers[-1])


def test_a_gateway_indexes_unasked_and_answers_calls_while_it_cannot(site, monkeypatch):
    failures = []

    def fail(entries):
        failures.append(entries)
        raise OperationalError("The disk is full.")

    monkeypatch.setattr(indexing, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(indexing, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(following, "FOLDS", [fail])
    site.apply()
    reader = site.caller("reader")
    eventually(lambda: failures)
    assert reader.call("get", key="a needle").verdict == "allow"
    assert catch_up() > 0 == indexed_through()
    following.FOLDS.clear()
    eventually(lambda: indexed_through() == read_head().seq)
    assert IndexedEntry.objects.filter(arguments="key: a needle").count() == 1


def test_only_while_the_log_grows_does_each_slice_wait_for_a_commit(site, monkeypatch):
    waits = []
    monkeypatch.setattr(indexing, "await_commit", waits.append)
    monkeypatch.setattr(following, "BATCH", 2 * following.SLICE)
    with locked_log() as log:
        for _ in range(4 * following.SLICE):
            log.append(Kind.CALL)
    seen, _ = indexing._take_a_turn(0)
    assert (len(waits), indexed_through()) == (2, following.BATCH)
    indexing._take_a_turn(seen)
    assert (len(waits), indexed_through()) == (2, 2 * following.BATCH)
