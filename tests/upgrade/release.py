"""A stored release, put back as that version left it. `make_release.py` says how one is made."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from django.db import connection

from gateway.backup.rebuilding import rebuild_at, schema_transaction
from gateway.backup.tables import Table


class Release:
    def __init__(self, folder):
        self.folder, self.name = folder, folder.name
        self.facts, self.reports = (json.loads(self._text(name)) for name in ("facts.json", "reports.json"))
        self.now = datetime.fromisoformat(self.facts["now"])

    def put_files(self, folder, home):
        """The operator's files, the tool server's data and the backup in `folder`, and the secrets in `home`."""
        shutil.copytree(self.folder / "files", folder, dirs_exist_ok=True)
        (folder / "backup").write_bytes(gzip.compress((self.folder / "backup.jsonl").read_bytes()))
        self._load("store.sql", folder / "store.sqlite3").close()
        for name, text in self.facts["home"].items():
            (home / name).write_text(text, encoding="utf-8")

    def put_database(self):
        """Replaces this process's database, and leaves it unmigrated."""
        if connection.vendor == "postgresql":
            with closing(self._load("database.sql", ":memory:")) as source, schema_transaction():
                _copy_to_postgresql(source)
            return
        connection.close()
        Path(connection.settings_dict["NAME"]).unlink()
        self._load("database.sql", connection.settings_dict["NAME"]).close()

    def _load(self, dump, path):
        database = sqlite3.connect(path)
        database.executescript(self._text(dump))
        return database

    def _text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")


def _copy_to_postgresql(source):
    schema = rebuild_at([name for [name] in source.execute("SELECT app || '.' || name FROM django_migrations")])
    models = [model for model in schema.get_models(include_auto_created=True) if not model._meta.proxy]
    with connection.cursor() as cursor:
        for table in (model._meta.db_table for model in models):
            rows = source.execute(f"SELECT * FROM {table}")
            columns = [f'"{column[0]}"' for column in rows.description]
            if table == "gateway_loghead":
                cursor.execute(f"DELETE FROM {table}")
            # As text, which PostgreSQL reads as whatever type the column has.
            values = [[value if isinstance(value, bytes | None) else str(value) for value in row] for row in rows]
            places = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({places})", values)
    for model in models:
        Table(model).continue_after(0)


RELEASES = [Release(folder) for folder in sorted(Path(__file__).with_name("releases").iterdir()) if folder.is_dir()]
