"""What the database's owner could do to a test's own log."""

import json

from django.db import connection

from gateway.audit.chain import GENESIS, entry_hash
from gateway.audit.log import Kind, locked_log
from gateway.models import AuditEntry, LogHead, Payload
from gateway.policy.values import dump


def add_calls(count, **fields):
    with locked_log() as log:
        for number in range(count):
            log.append(Kind.CALL, agent="zoë", message="no", payload={"n": number}, **fields)


def drop_triggers(table="gateway_auditentry"):
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"DROP TRIGGER {table}_append_only ON {table}")
        else:
            cursor.execute(f"DROP TRIGGER {table}_no_update")
            cursor.execute(f"DROP TRIGGER {table}_no_delete")


def rechained(lines):
    head, forged = GENESIS, []
    for line in lines:
        forged.append(dump(json.loads(line) | {"prev": head, "message": "ok"}))
        head = entry_hash(forged[-1].encode())
    return forged


def rewrite():
    drop_triggers()
    for seq, line in enumerate(rechained(AuditEntry.objects.order_by("seq").values_list("line", flat=True)), 1):
        AuditEntry.objects.filter(seq=seq).update(line=line)
    LogHead.objects.update(hash=entry_hash(line.encode()))


def truncate(size):
    drop_triggers()
    AuditEntry.objects.filter(seq__gt=size).delete()
    Payload.objects.filter(seq__gt=size).delete()
    LogHead.objects.update(seq=size, hash=entry_hash(AuditEntry.objects.get(seq=size).line.encode()))
