"""Snapshots, sections and definitions, each stored once.

No data moves. The version in force stays as it was stored, so its keys are exactly those that it granted before.
"""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLE = "gateway_policypart"
REFUSE = "BEGIN SELECT RAISE(ABORT, 'The audit log and the policy versions are append-only.'); END"


def make_append_only(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(
            f"CREATE TRIGGER {TABLE}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {TABLE} "
            "FOR EACH STATEMENT EXECUTE FUNCTION gateway_append_only()"
        )
        return
    editor.execute(f"CREATE TRIGGER {TABLE}_no_update BEFORE UPDATE ON {TABLE} {REFUSE}")
    editor.execute(f"CREATE TRIGGER {TABLE}_no_delete BEFORE DELETE ON {TABLE} {REFUSE}")
    # INSERT OR REPLACE deletes a row without firing the delete trigger.
    editor.execute(
        f"CREATE TRIGGER {TABLE}_no_replace BEFORE INSERT ON {TABLE} "
        f"WHEN EXISTS (SELECT 1 FROM {TABLE} WHERE digest = NEW.digest) {REFUSE}"
    )


class Migration(migrations.Migration):
    dependencies = [("gateway", "0011_sign_on")]
    operations = [
        migrations.CreateModel(
            name="PolicyPart",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("text", models.TextField()),
            ],
        ),
        migrations.RunPython(make_append_only),
    ]
