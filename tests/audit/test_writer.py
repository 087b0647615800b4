import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial

import pytest
from django.db import OperationalError, connection

from gateway.audit import log as log_module
from gateway.audit.log import Kind, Log, holds_log, locked_log
from gateway.audit.stored import verify_log
from gateway.audit.writer import LARGEST_BATCH, WOKEN_AT_ONCE, LogUnavailable, Writer
from gateway.costs.ahead import grows_with
from gateway.costs.aside import working_for
from gateway.costs.weights import LIGHT
from gateway.models import AuditEntry, Payload, Scope
from tests.rig.serving import eventually

APPENDER = """
import sys, django
django.setup()
from gateway.audit.log import Kind, locked_log
print("ready", flush=True)
for _ in sys.stdin:
    for number in range(20):
        with locked_log() as log:
            log.append(Kind.CALL, agent=sys.argv[1], payload={"number": number})
    print("done", flush=True)
"""


def run(scenario):
    async def with_writer():
        writer = Writer()
        try:
            return await scenario(writer)
        finally:
            await writer.close()

    return asyncio.run(with_writer())


async def in_one_batch(writer, jobs):
    """Queue the jobs while the writer is busy, and return each one's result or error."""
    busy, queued = threading.Event(), threading.Event()
    blocker = writer.write(lambda log: (busy.set(), queued.wait()))
    await asyncio.to_thread(busy.wait)
    futures = [writer.write(job) for job in jobs]
    queued.set()
    await blocker
    return await asyncio.gather(*futures, return_exceptions=True)


def appending(agent, error=None):
    def job(log):
        Scope.objects.create(name=agent)
        seq = log.append(Kind.CALL, agent=agent, payload={"of": agent})
        if error:
            raise error
        return seq

    return job


def test_waiting_jobs_share_a_transaction_up_to_the_largest_batch(site):
    jobs = [lambda log: (log, log.append(Kind.CALL))] * (LARGEST_BATCH + 3)
    logs, seqs = zip(*run(lambda writer: in_one_batch(writer, jobs)), strict=True)
    assert seqs == tuple(range(1, LARGEST_BATCH + 4))
    assert [logs.count(log) for log in dict.fromkeys(logs)] == [LARGEST_BATCH, 3]
    assert verify_log().entries == LARGEST_BATCH + 3


def test_an_entry_is_committed_by_the_time_its_future_resolves(site):
    async def scenario(writer):
        seq = await writer.write(appending("a"))
        return await writer.read(AuditEntry.objects.filter(seq=seq).exists)

    assert run(scenario)


def test_a_failing_job_fails_alone_and_leaves_nothing(site):
    fault = ValueError("only this one")
    jobs = [appending("a"), appending("b", fault), appending("c")]
    assert run(lambda writer: in_one_batch(writer, jobs)) == [1, fault, 2]
    assert [entry["agent"] for entry in site.entries()] == ["a", "c"]
    assert sorted(Scope.objects.filter(name__in="abc").values_list("name", flat=True)) == ["a", "c"]
    assert verify_log()


def test_a_job_that_breaks_a_constraint_fails_alone(site):
    results = run(lambda writer: in_one_batch(writer, [appending("a"), appending("a"), appending("c")]))
    assert [type(result).__name__ for result in results] == ["int", "IntegrityError", "int"]
    assert verify_log().entries == 2


def test_a_database_fault_fails_the_whole_batch_and_the_writer_recovers(site):
    async def scenario(writer):
        failed = await in_one_batch(writer, [appending("a"), appending("b", OperationalError("disk full"))])
        return failed, await writer.write(appending("c"))

    failed, seq = run(scenario)
    assert [type(error) for error in failed] == [LogUnavailable, LogUnavailable]
    assert seq == 1


def test_closing_commits_what_is_queued_and_refuses_more(site):
    async def scenario():
        writer = Writer()
        queued = writer.write(appending("a"))
        await writer.close()
        with pytest.raises(LogUnavailable):
            await writer.write(appending("b"))
        return await queued

    assert asyncio.run(scenario()) == 1


def test_an_inner_block_that_raises_takes_only_its_own_entries_back(site):
    with locked_log() as log:
        log.append(Kind.CALL, agent="before")
        with pytest.raises(ValueError), locked_log():
            appending("inner", ValueError())(log)
        log.append(Kind.CALL, agent="after")
    assert [entry["agent"] for entry in site.entries()] == ["before", "after"]
    assert verify_log()


@pytest.mark.slow
def test_two_processes_appending_at_once_make_one_chain(site):
    env = site.env | {"DJANGO_SETTINGS_MODULE": "govsite.settings"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", APPENDER, name], env=env, **pipes))
            for name in "ab"
        ]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * 2
        for _ in range(5):
            for process in processes:
                print(file=process.stdin, flush=True)
            assert verify_log()
            assert [process.stdout.readline() for process in processes] == ["done\n"] * 2
    result = verify_log()
    assert (result.fault, result.entries) == ("", 200)
    assert len(site.entries(agent="a")) == len(site.entries(agent="b")) == 100


def test_the_event_loop_gets_a_turn_while_a_large_batch_is_woken(site):
    async def scenario(writer):
        queued = threading.Event()
        writer.write(lambda log: queued.wait())
        futures = [writer.write(lambda log: None) for _ in range(3 * WOKEN_AT_ONCE)]
        queued.set()
        await futures[0]
        woken = sum(future.done() for future in futures)
        await asyncio.gather(*futures)
        return woken

    # The jobs may fall into two batches.
    assert run(scenario) <= 2 * WOKEN_AT_ONCE


@pytest.mark.parametrize(("name", "value"), [("MOST_TRIES", 2), ("aside", None)])
def test_a_job_whose_work_cannot_be_done_ahead_still_commits_once(site, monkeypatch, name, value):
    monkeypatch.setattr(f"gateway.audit.writer.{name}", value)
    size = grows_with(0)(len)

    def job(log):
        return appending("changing")(log) and size([object(), "x" * 200_000])

    async def scenario(writer):
        return await asyncio.wait_for(writer.write(job), 10)

    assert run(scenario) == 2
    assert AuditEntry.objects.filter(agent="changing").count() == 1


def test_an_outage_answers_the_job_that_waited_and_not_the_gateways_own_that_came_meanwhile(site, monkeypatch):
    trying, retry_queued = threading.Event(), threading.Event()

    def down_once():
        if trying.is_set():
            return locked_log()
        trying.set()
        retry_queued.wait()
        raise OperationalError("down")

    monkeypatch.setattr("gateway.audit.writer.locked_log", down_once)

    async def scenario(writer):
        working_for.set("reader")
        call = writer.write(lambda log: "call")
        await asyncio.to_thread(trying.wait)
        working_for.set("")
        retry = writer.write(lambda log: "retry")
        retry_queued.set()
        return await asyncio.gather(call, retry, return_exceptions=True)

    call, retry = run(scenario)
    assert (type(call), retry) == (LogUnavailable, "retry")


def test_a_large_payload_is_digested_before_the_log_is_taken(site, monkeypatch):
    locked, digest = [], log_module.salted_digest
    monkeypatch.setattr(log_module, "salted_digest", lambda *inputs: locked.append(holds_log()) or digest(*inputs))

    async def scenario(writer):
        for payload in ("small", "x" * 2 * LIGHT):
            await writer.write(partial(Log.append, kind=Kind.CALL, payload={"text": payload}))

    run(scenario)
    assert locked == [True, False]
    assert verify_log()


def test_no_two_payloads_share_a_salt(site):
    with locked_log() as log:
        for _ in range(600):
            log.append(Kind.CALL, payload={"the": "same"})
    assert Payload.objects.values("salt").distinct().count() == 600


def test_a_commit_wakes_a_thread_that_waits_for_one(site):
    def commit_until_woken():
        with locked_log():
            pass
        return not waiting.is_alive()

    (waiting := threading.Thread(target=log_module.await_commit, args=[600], daemon=True)).start()
    eventually(commit_until_woken)


def test_the_writer_waits_for_a_lock_that_is_held_for_longer_than_one_of_its_spells(site):
    held = threading.Event()

    def hold():
        with locked_log() as log:
            held.set()
            time.sleep(0.3)
            log.append(Kind.CALL, agent="first")
        connection.close()

    async def scenario(writer):
        await writer.write(lambda log: None)
        holding = asyncio.create_task(asyncio.to_thread(hold))
        await asyncio.to_thread(held.wait)
        return await asyncio.gather(writer.write(appending("second")), holding)

    run(scenario)
    assert [*AuditEntry.objects.order_by("seq").values_list("agent", flat=True)] == ["first", "second"]


def test_the_writer_gives_up_on_sqlites_lock_after_the_connections_timeout(site, monkeypatch):
    busy = sqlite3.OperationalError("database is locked")
    busy.sqlite_errorcode, tries = sqlite3.SQLITE_BUSY, []

    def never_free():
        tries.append(1)
        raise OperationalError(*busy.args) from busy

    monkeypatch.setattr("gateway.audit.writer.locked_log", never_free)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.2)
    with pytest.raises(LogUnavailable, match="locked"):
        run(lambda writer: asyncio.wait_for(writer.write(appending("late")), 10))
    assert len(tries) > 1
