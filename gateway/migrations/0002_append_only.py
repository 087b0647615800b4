"""The log's head row, and the triggers that make entries and policy versions append-only.

SQLite drops a table's triggers when a migration rebuilds that table, so such a migration must create them again.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLES = ("gateway_auditentry", "gateway_policyversion")
REFUSAL = "'The audit log and the policy versions are append-only.'"


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("gateway", "LogHead").objects.create(id=1, seq=0, hash="0" * 64, policy_version=0, policy_digest="")
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "CREATE FUNCTION gateway_append_only() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE EXCEPTION {REFUSAL} USING ERRCODE = 'integrity_constraint_violation'; END $$"
        )
        for table in TABLES:
            editor.execute(
                f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION gateway_append_only()"
            )
        return
    refuse = f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
    for table, key in zip(TABLES, ("seq", "version"), strict=True):
        editor.execute(f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}")
        editor.execute(f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}")
        # INSERT OR REPLACE deletes a row without firing the delete trigger.
        editor.execute(
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
            f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}"
        )


class Migration(migrations.Migration):
    dependencies = [("gateway", "0001_initial")]
    operations = [migrations.RunPython(create)]
