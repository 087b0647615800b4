"""Django's PostgreSQL backend, with a limit on how long a serving thread waits for an answer.

libpq has no such limit: to it, a server that is frozen behind a live TCP connection is only slow.
"""

import threading
from functools import partial
from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base

# A transaction that has been silent this many times longer is ended by the server, which frees the log's head.
_ABANDONED = 3


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        # The main thread runs migrations, backups and restores, which take as long as they take.
        if threading.current_thread() is not threading.main_thread():
            seconds = settings.GOVSITE_DATABASE_SECONDS
            connection.wait = partial(_wait, connection, seconds)
            connection.autocommit = True
            # So that the server, too, gives up on what this side has given up on.
            connection.execute(
                f"SET statement_timeout = '{seconds}s'; "
                f"SET idle_in_transaction_session_timeout = '{_ABANDONED * seconds}s'"
            )
        return connection


def _wait(connection: psycopg.Connection[Any], seconds: int, *args: Any, **options: Any) -> Any:
    options["timeout"] = seconds
    try:
        return psycopg.Connection.wait(connection, *args, **options)
    except psycopg.OperationalError as error:
        # The server's own errors have a code, and a broken connection is no longer busy. This one still waits.
        if error.sqlstate or connection.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
            raise
        connection.close()
        raise psycopg.OperationalError(f"No answer in {seconds} s (GOVSITE_DATABASE_SECONDS).") from None
