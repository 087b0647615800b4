"""Django's SQLite backend, which would take as long to rewrite a batch's placeholders as SQLite takes to store it."""

import sqlite3
from typing import Any

from django.db.backends.sqlite3 import base


class _Cursor(base.SQLiteCursorWrapper):
    def execute(self, query: str, params: Any = None) -> Any:
        if type(params) in (list, tuple) and "%%" not in query:
            return sqlite3.Cursor.execute(self, query.replace("%s", "?"), params)
        return super().execute(query, params)


class DatabaseWrapper(base.DatabaseWrapper):
    def create_cursor(self, name: str | None = None) -> Any:
        return self.connection.cursor(factory=_Cursor)
