import pytest
from django.db import IntegrityError, connection

from gateway.audit.stored import verify_log


@pytest.mark.parametrize(
    ("table", "column"),
    [("gateway_auditentry", "line"), ("gateway_policyversion", "document"), ("gateway_policypart", "text")],
)
def test_the_database_refuses_every_change_to_what_is_logged(site, table, column):
    site.user("approver-1", "approvers")
    logged = verify_log()
    wipe = "TRUNCATE {0}" if connection.vendor == "postgresql" else "INSERT OR REPLACE INTO {0} SELECT * FROM {0}"
    for statement in ("UPDATE {0} SET {1} = ''", "DELETE FROM {0}", wipe):
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(statement.format(table, column))
    assert logged.entries and verify_log() == logged
