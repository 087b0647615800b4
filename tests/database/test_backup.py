import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from cryptography.fernet import Fernet
from django.contrib.auth.models import Permission, User
from django.core.management import CommandError
from django.db import connection

from gateway.audit.index.following import catch_up
from gateway.audit.log import Kind, locked_log, read_head
from gateway.audit.stored import verify_log
from gateway.backup import saving
from gateway.backup.tables import tables
from gateway.models import Action, Approval, NamedList, Run
from gateway.runtime.approvals.interventions import resolve
from gateway.runtime.runs.task_runs import finish_run, start_run
from tests.audit.index.finding import find
from tests.rig import databases, serving

AWKWARD = {"z": 2**63 - 1, "a": [1.0, 1e22, "é\u2028\0\r\n"]}


@pytest.fixture
def empty(site, template_database):
    """Points this process at a second, empty installation."""

    @contextmanager
    def empty():
        (site.folder / "second").mkdir(exist_ok=True)
        with databases.copy_of(template_database, site.folder / "second"):
            yield

    return empty


@pytest.fixture
def backup(site):
    site.apply()
    site.user("approver-1", "approvers").user_permissions.add(Permission.objects.get(codename="view_tool"))
    site.user("gone").delete()
    NamedList.objects.create(name="awkward", values=AWKWARD)
    with locked_log() as log:
        log.append(Kind.CALL, tool="é\u2028", payload=AWKWARD)
        log.append(Kind.UNDO, payload=AWKWARD, sealed=True)
    catch_up()
    site.command("backup", path := site.folder / "govsite.backup")
    return path


def contents(path):
    """Each table's last id and rows, but for the log's head and the two entries that each restore adds."""
    found = {"last_ids": []}
    for record in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()[1:-1]):
        if isinstance(record, dict):
            rows = found[record["table"]] = []
            if record["table"] != "gateway.loghead":
                found["last_ids"].append((record["table"], record["last_id"]))
        elif not {"keys", "restore"}.intersection(map(str, record[3:4])):
            rows.append(record)
    del found["gateway.loghead"]
    return {name: sorted(rows, key=str) for name, rows in found.items()}


def test_a_restore_gives_back_every_row_and_a_log_that_verifies(site, backup, empty):
    def rows():
        return {table.name: list(table.rows.order_by("pk").values_list()) for table in tables()}

    before, head = rows(), read_head()
    assert backup.stat().st_mode & 0o777 == 0o600
    with empty():
        site.command("restore", backup)
        after = rows()
        del after["gateway.auditentry"][head.seq :]
        assert after | {"gateway.loghead": []} == before | {"gateway.loghead": []}
        assert repr(NamedList.objects.get().values) == repr(AWKWARD)
        assert User.objects.get().has_perm("gateway.view_tool")
        assert site.user("new").id == 3, "a removed person's id must not be given out again"
        assert site.entries(kind="restore") and verify_log()
        assert find(f"z: {2**63 - 1}") == [head.seq - 1]


@pytest.mark.slow
def test_moving_to_postgresql_and_on_to_sqlite_changes_nothing(site, backup, postgresql_url, settings):
    keys = {"GOVSITE_HOME": str(site.folder / "moved"), "GOVSITE_ENCRYPTION_KEY": settings.GOVSITE_ENCRYPTION_KEY}
    source = backup
    for name, url in (("postgresql", postgresql_url), ("sqlite", "")):
        script = f"restore {source}", f"backup {site.folder / name}", "audit verify"
        calls = f"from govsite.console import main; assert not any(main(c.split()) for c in {script})"
        done = site.run("shell", "-c", calls, env=keys | {"GOVSITE_DATABASE_URL": url})
        assert done.returncode == 0 and "The log verifies: " in done.stdout, done.stderr
        source = site.folder / name
        assert contents(source) == contents(backup)


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(site, backup, empty, monkeypatch):
    def write():
        site.user("latecomer")
        connection.close()

    def tables_after_a_write():
        with ThreadPoolExecutor() as pool:
            pool.submit(write).result()
        return tables()

    monkeypatch.setattr(saving, "tables", tables_after_a_write)
    site.command("backup", site.folder / "later")
    assert User.objects.filter(username="latecomer").exists()
    # PostgreSQL's sequences are outside any snapshot, and one that is ahead does no harm.
    assert contents(site.folder / "later") | {"last_ids": None} == contents(backup) | {"last_ids": None}


def test_a_bad_backup_is_refused_with_its_cause_and_nothing_is_restored(site, backup, empty):
    whole = backup.read_bytes()
    text = gzip.decompress(whole)
    cases = [
        (b"", 2, "cut short"),
        (whole[: len(whole) // 2], 2, "cut short"),
        (whole[:-1], 2, "cut short"),
        (gzip.compress(text.removesuffix(b'{"end":true}\n')), 2, "cut short"),
        (whole[:-8] + bytes(8), 2, "damaged"),
        (b"SQLite format 3\0", 2, "not made by"),
        (gzip.compress(b"[]\n"), 2, "not made by"),
        (gzip.compress(text.replace(b'"version":1', b'"version":2', 1)), 2, "newer version.*newer format"),
        (gzip.compress(text.replace(b'"version":1', b'"version":0', 1)), 2, "damaged"),
        (
            gzip.compress(text.replace(b'"migrations":[', b'"migrations":["gateway.9999_x",')),
            2,
            "newer.*gateway.9999_x",
        ),
        (gzip.compress(text.replace(b'"migrations":[', b'"migrations":["axes.9999_x",')), 2, "newer.*axes.9999_x"),
        (gzip.compress(text.replace(b'"gateway.0001_initial",', b"")), 2, "damaged"),
        (gzip.compress(text.replace(b"approver-1", b"approver-2")), 1, "does not verify"),
    ]
    with empty():
        for data, status, cause in cases:
            backup.write_bytes(data)
            with pytest.raises(CommandError, match=f"{cause}.*Nothing was restored") as refusal:
                site.command("restore", backup)
            assert (refusal.value.returncode, read_head().seq, User.objects.count()) == (status, 0, 0)
        backup.write_bytes(whole)
        assert "The log verifies" in site.command("restore", backup)


def test_nothing_is_overwritten_and_another_encryption_key_is_named(site, backup, empty, settings):
    with pytest.raises(CommandError, match="exists"):
        site.command("backup", backup)
    with pytest.raises(CommandError, match="not empty"):
        site.command("restore", backup)
    settings.GOVSITE_ENCRYPTION_KEY = Fernet.generate_key().decode()
    with empty(), pytest.raises(CommandError, match="another encryption key"):
        site.command("restore", backup)


@pytest.mark.parametrize("how", ["restore", "restored"])
def test_what_was_unfinished_becomes_unknown_and_is_never_sent(site, empty, how):
    site.apply()
    approver, key = site.user("approver-1", "approvers"), site.key("writer")
    (plan, plan_key), (staging, staging_key) = (start_run("writer", launcher="test", review="together") for _ in "ab")
    with serving.in_thread() as url:
        writer = site.caller(key=key, url=url)
        _, approved, undoing = (writer.call("put", key=name, value="v").approval for name in "abc")
        for run_key in (plan_key, plan_key, staging_key):
            site.caller(key=run_key, url=url).call("put", key="d", value="v")
    finish_run(plan.id, actor="test")
    site.vote(approved, approver)
    site.vote(undoing, approver)
    Action.objects.filter(approval=undoing).update(state="done", undo_state="queued")

    def check():
        states = list(Action.objects.values_list("state", "undo_state"))
        assert states == [("unknown", "")] * 2 + [("done", "unknown")] + [("unknown", "")] * 3
        assert not Approval.objects.filter(state="waiting").exists()
        assert {run.state for run in Run.objects.filter(id__in=[plan.id, staging.id])} == {"interrupted"}
        [entry] = site.entries(kind="restore")
        assert (entry["actions"], entry["undos"], entry["approvals"]) == (5, 1, 2)
        with serving.in_thread() as url:
            assert site.caller(key=key, url=url).call("put", key="b", value="v").decision["state"] == "unknown"
        # The plan may have been approved and applied after the backup, and must not be undone for that.
        for action in plan.actions.all():
            resolve(action.id, approver, ran=True, via="web")
        assert Run.objects.get(id=plan.id).state == "completed"
        assert site.received() == [] and verify_log()

    if how == "restored":
        site.command("restored")
        check()
    else:
        site.command("backup", site.folder / "backup")
        with empty():
            site.command("restore", site.folder / "backup")
            check()
