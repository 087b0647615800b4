"""The log's index. It starts empty, and is filled from the log as the gateway serves."""

from contextlib import suppress

from django.apps.registry import Apps
from django.db import DatabaseError, NotSupportedError, OperationalError, migrations, models, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

NAMES = ("person", "actor", "rule", "reason", "status", "vote")
ADD = "INSERT INTO gateway_textindex (rowid, about, arguments) VALUES (NEW.seq, NEW.about, NEW.arguments);"
REMOVE = (
    "INSERT INTO gateway_textindex (gateway_textindex, rowid, about, arguments) "
    "VALUES ('delete', OLD.seq, OLD.about, OLD.arguments);"
)


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("gateway", "IndexHead").objects.create(id=1)
    (on_postgresql if editor.connection.vendor == "postgresql" else on_sqlite)(editor)


def on_sqlite(editor: BaseDatabaseSchemaEditor) -> None:
    try:
        editor.execute(
            "CREATE VIRTUAL TABLE gateway_textindex USING fts5(about, arguments, content=gateway_indexedentry, "
            "content_rowid=seq, tokenize='trigram case_sensitive 1', detail=none, columnsize=0)"
        )
    except OperationalError as error:
        raise NotSupportedError(f"Govsite needs SQLite 3.34 or later, with FTS5: {error}.") from None
    for event, steps in (("insert", ADD), ("delete", REMOVE), ("update", REMOVE + ADD)):
        editor.execute(
            f"CREATE TRIGGER gateway_textindex_{event} AFTER {event} ON gateway_indexedentry BEGIN {steps} END"
        )


def on_postgresql(editor: BaseDatabaseSchemaEditor) -> None:
    """A database's owner may add pg_trgm. Where it cannot be had, searches are slower and give the same answers."""
    with suppress(DatabaseError), transaction.atomic(), editor.connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        cursor.execute("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'")
        trigrams = f"{cursor.fetchone()[0]}.gin_trgm_ops"
        cursor.execute(
            f"CREATE INDEX gateway_textindex ON gateway_indexedentry USING gin (about {trigrams}, arguments {trigrams})"
        )


class Migration(migrations.Migration):
    dependencies = [("gateway", "0025_edited_actions")]
    operations = [
        migrations.CreateModel(
            name="IndexHead",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.BigIntegerField(default=0)),
                ("erasures", models.BigIntegerField(default=0)),
                ("purged", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="IndexedEntry",
            fields=[
                ("seq", models.BigAutoField(primary_key=True, serialize=False)),
                *((name, models.TextField(null=True)) for name in NAMES),
                ("about", models.TextField()),
                ("arguments", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q((f"{name}__isnull", False)), fields=[name, "seq"], name=f"indexed_{name}"
                    )
                    for name in NAMES
                ],
            },
        ),
        migrations.RunPython(create),
    ]
