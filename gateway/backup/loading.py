"""Restoring a backup of this or an earlier version into an empty installation, all or nothing."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import DatabaseError, IntegrityError, connection
from django.db.migrations.exceptions import InconsistentMigrationHistory

from gateway.audit.fingerprints import fingerprints, record_keys
from gateway.audit.log import locked_log, read_head
from gateway.audit.stored import verify_log
from gateway.backup.rebuilding import migrate_forward, rebuild_at, schema_transaction, unknown_among
from gateway.backup.saving import END, FORMAT, VERSION
from gateway.backup.tables import ROWS_AT_ONCE, Table, migrations, tables
from gateway.refusals import Refused
from gateway.runtime.jobs.restoring import Doubts, doubt_the_unfinished

# Migrating fills these. The backup's rows replace them, since other rows refer to their ids.
_SEEDED = {"auth.permission", "contenttypes.contenttype", "gateway.loghead"}
_LONGEST_HEADER = 2**20
_MALFORMED = (ValueError, TypeError, KeyError, ValidationError, IntegrityError, InconsistentMigrationHistory)


class LogDamaged(Exception):
    """The backup is whole, and the log in it does not verify."""


def restore(path: Path, actor: str) -> Doubts:
    try:
        with gzip.open(path) as file, schema_transaction():
            made_at = _read_header(file.readline(_LONGEST_HEADER))
            return _load(map(json.loads, file), made_at, actor)
    except (EOFError, StopIteration):
        fault = "it is cut short. Copy it again, or use another backup"
    except (gzip.BadGzipFile, zlib.error, *_MALFORMED):
        fault = "it is damaged, or was not made by `govsite backup`"
    except DatabaseError as error:
        fault = f"the database did not take it: {error}"
    except OSError as error:
        fault = str(error.strerror)
    except Refused as error:
        fault = str(error)
    finally:
        ContentType.objects.clear_cache()
    raise Refused(f"Cannot restore {path}: {fault}. Nothing was restored.")


def _read_header(line: bytes) -> list[str]:
    """Returns the migrations that the backup's database had."""
    if not line:
        raise EOFError
    header = json.loads(line)
    if header["format"] != FORMAT:
        raise ValueError
    if header["version"] > VERSION:
        raise Refused("a newer version of Govsite made it, in a newer format. Upgrade, and restore it then")
    made_at: list[str] = header["migrations"]
    if header["version"] != VERSION or not isinstance(made_at, list) or not made_at:
        raise ValueError
    if unknown := unknown_among(made_at):
        raise Refused(
            f"a newer version of Govsite or of a library made it: this one lacks the migration {unknown[0]}. "
            "Upgrade, and restore it then"
        )
    if header["encryption_key"] != fingerprints()["encryption_key"]:
        raise Refused(
            "it was made under another encryption key. Set GOVSITE_ENCRYPTION_KEY to that key, "
            "or copy secrets/encryption-key from the old GOVSITE_HOME"
        )
    return made_at


def _load(records: Iterator[Any], made_at: list[str], actor: str) -> Doubts:
    if read_head(lock=True).seq or any(table.rows.exists() for table in tables() if table.name not in _SEEDED):
        raise Refused("this installation is not empty. Use a new GOVSITE_HOME or a new database")
    last_ids = _load_tables(tables(), records) if made_at == migrations() else _load_and_migrate(made_at, records)
    if not (verification := verify_log()):
        raise LogDamaged(f"The log in the backup does not verify. {verification.fault} Nothing was restored.")
    # Only now, since no rollback takes back a PostgreSQL sequence, and SQLite forgets the id when it rebuilds a table.
    _continue_ids(tables(), last_ids)
    with locked_log() as log:
        # The secret key may be new: it signs only log-ins, and a backup holds none.
        record_keys(log, actor)
        return doubt_the_unfinished(log, actor)


def _load_and_migrate(made_at: list[str], records: Iterator[Any]) -> dict[str, int]:
    """The rows go into the schema that they came from, and then through the same migrations as in an upgrade."""
    earlier = tables(rebuild_at(made_at))
    last_ids = _load_tables(earlier, records)
    # A migration may add rows.
    _continue_ids(earlier, last_ids)
    try:
        migrate_forward()
    except Exception as error:
        raise Refused(f"migrating its data to this version failed: {type(error).__name__}: {error}") from error
    return last_ids


def _load_tables(everything: list[Table], records: Iterator[Any]) -> dict[str, int]:
    """Returns the last id that each table had given out."""
    last_ids = {table.name: _load_table(table, records) for table in everything}
    # Reading to the very end is what makes gzip compare its checksum.
    if next(records) != END or next(records, None) is not None:
        raise ValueError
    connection.check_constraints()
    return last_ids


def _load_table(table: Table, records: Iterator[Any]) -> int:
    heading = next(records)
    # A model declares its fields in another order than its migrations added them.
    if (heading["table"], sorted(heading["columns"])) != (table.name, sorted(table.columns)):
        raise ValueError
    if table.name in _SEEDED:
        table.clear()
    for left in range(heading["rows"], 0, -ROWS_AT_ONCE):
        table.insert([next(records) for _ in range(min(left, ROWS_AT_ONCE))], heading["columns"])
    return int(heading["last_id"])


def _continue_ids(everything: list[Table], last_ids: dict[str, int]) -> None:
    for table in everything:
        table.continue_after(last_ids.get(table.name, 0))
