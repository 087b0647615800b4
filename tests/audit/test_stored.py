from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection, transaction

from gateway.audit import stored
from gateway.audit.log import INDEXED, Kind, locked_log
from gateway.audit.stored import verify_log
from gateway.models import AuditEntry
from gateway.models.sealing import seal
from gateway.registry.changes import governed_change

ENTRIES, VERSIONS = "gateway_auditentry", "gateway_policyversion"


@pytest.fixture
def tamper(site, monkeypatch):
    """Runs SQL as the database's owner could, on a log of two policy versions and then five calls."""
    monkeypatch.setattr(stored, "_PAGE", 3)
    monkeypatch.setattr(stored, "_SMALL_PAYLOAD", 7)
    # Made in bulk, the users have no entries of their own.
    for user in User.objects.bulk_create([User(username="approver-1"), User(username="approver-2")]):
        with governed_change("test"):
            user.groups.add(Group.objects.get_or_create(name="approvers")[0])
    with locked_log() as log:
        for seq in range(3, 8):
            log.append(Kind.CALL, agent="zoë", verdict="deny", message="no", payload={"n": seq}, sealed=seq == 6)
    with connection.cursor() as cursor:
        for table in (ENTRIES, VERSIONS):
            if connection.vendor == "postgresql":
                cursor.execute(f"DROP TRIGGER {table}_append_only ON {table}")
            else:
                cursor.execute(f"DROP TRIGGER {table}_no_update")
                cursor.execute(f"DROP TRIGGER {table}_no_delete")
        assert verify_log()
        yield cursor.execute


REWORD = f"UPDATE {ENTRIES} SET line = replace(line, '\"no\"', '\"ok\"') WHERE seq = "
TAMPERING = [
    (REWORD + "4", "Entry 4 does not have the hash that entry 5 records"),
    (REWORD + "7", "Entry 7 does not have the hash that the log's head records"),
    (f"UPDATE {ENTRIES} SET line = '[]' WHERE seq = 4", "Entry 4 is not a line of JSON"),
    (f"DELETE FROM {ENTRIES} WHERE seq = 1", "Entry 1 is missing"),
    (f"DELETE FROM {ENTRIES} WHERE seq = 4", "Entry 4 is missing"),
    (f"DELETE FROM {ENTRIES} WHERE seq > 5", "Entry 7 is missing: the log has been cut short"),
    (f"UPDATE {ENTRIES} SET seq = 0 WHERE seq = 1", "Entry 1 differs from the columns that index it: seq"),
    (f"UPDATE {ENTRIES} SET verdict = 'allow' WHERE seq > 3", "Entry 4 differs from the columns that index it: verd"),
    (f"UPDATE {ENTRIES} SET at = '2001-01-01 00:00:00' WHERE seq = 5", "Entry 5 differs from the columns"),
    (f"UPDATE {ENTRIES} SET kind = 'server' WHERE seq = 5", "Entry 5 differs from the columns"),
    (
        f"INSERT INTO {ENTRIES} SELECT 8, line, at, kind, agent, run, tool, verdict, approval, action "
        f"FROM {ENTRIES} WHERE seq = 7",
        "Entry 8 lies beyond the log's head",
    ),
    ("UPDATE gateway_payload SET body = '{}' WHERE seq = 7", "Entry 7 has a stored payload that does not match"),
    ("UPDATE gateway_payload SET salt = 'zz' WHERE seq = 3", "Entry 3 has a stored payload that is damaged"),
    ("UPDATE gateway_payload SET salt = substr(salt, 3) WHERE seq = 3", "Entry 3 has a stored payload that is damaged"),
    ("UPDATE gateway_payload SET seq = 2 WHERE seq = 3", "Entry 2 has a stored payload that does not match"),
    ("UPDATE gateway_payload SET body = 'x' WHERE seq = 6", "Entry 6 has a sealed payload that has been changed"),
    (f"UPDATE {VERSIONS} SET document = document || ' '", "Entry 1 records policy version 1, which has been changed"),
    (f"UPDATE {VERSIONS} SET actor = 'other' WHERE version = 2", "Entry 2 records policy version 2, which has been"),
    (f"DELETE FROM {VERSIONS} WHERE version = 1", "Entry 1 records policy version 1, which is missing"),
    (
        f"INSERT INTO {VERSIONS} SELECT 3, document, actor, summary, at, seq FROM {VERSIONS} WHERE version = 1",
        "Policy version 3 has no entry in the log",
    ),
    ("UPDATE gateway_loghead SET policy_version = 1", "The policy in force is not version 2"),
]


def test_each_kind_of_tampering_is_caught_at_its_first_entry(tamper):
    for statement, fault in TAMPERING:
        with transaction.atomic():
            tamper(statement)
            assert verify_log().fault.startswith(fault), statement
            transaction.set_rollback(True)


@pytest.mark.parametrize("column", INDEXED)
def test_every_column_that_pages_search_by_is_checked(tamper, column):
    tamper(f"UPDATE {ENTRIES} SET {column} = 'x' WHERE seq = 4")
    assert verify_log().fault == f"Entry 4 differs from the columns that index it: {column}."


@pytest.mark.parametrize("microsecond", [0, 1, 500_000])
def test_an_entry_verifies_whatever_fraction_of_a_second_it_was_made_at(site, monkeypatch, microsecond):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2030, 1, 1, 0, 0, 0, microsecond, UTC))
    with locked_log() as log:
        log.append(Kind.CALL, agent="a", verdict="deny")
    assert f'"at":"2030-01-01T00:00:00.{microsecond:06}Z"' in AuditEntry.objects.latest("seq").line
    assert verify_log().fault == ""


def test_a_sealed_payload_swapped_for_another_is_caught(tamper):
    tamper("UPDATE gateway_payload SET body = %s WHERE seq = 6", [seal({"n": 0})])
    assert verify_log().fault == "Entry 6 has a stored payload that does not match its digest."


def test_the_log_still_verifies_once_payloads_are_erased(tamper):
    tamper("DELETE FROM gateway_payload WHERE seq IN (3, 5)")
    assert (verify_log().fault, verify_log().entries) == ("", 7)


def test_a_line_whose_bytes_are_damaged_is_a_fault_and_not_a_crash(tamper):
    # PostgreSQL stores only valid UTF-8.
    damage = "chr(1)" if connection.vendor == "postgresql" else "CAST(x'ff' AS TEXT)"
    tamper(f"UPDATE {ENTRIES} SET line = line || {damage} WHERE seq = 4")
    assert verify_log().fault.startswith("Entry 4 is not a line of JSON")


def test_a_stray_payload_does_not_hide_the_others_from_the_check(tamper):
    tamper("UPDATE gateway_payload SET seq = 0 WHERE seq = 3")
    tamper("UPDATE gateway_payload SET body = '{}' WHERE seq = 4")
    assert verify_log().fault.startswith("Entry 4 has a stored payload")
