"""Restoring a backup into an empty installation, all or nothing."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, OperationalError, connection, transaction

from gateway.audit.fingerprints import fingerprints, record_keys
from gateway.audit.log import locked_log, read_head
from gateway.audit.stored import verify_log
from gateway.backup.saving import END, FORMAT, VERSION
from gateway.backup.tables import ROWS_AT_ONCE, Table, migrations, tables
from gateway.refusals import Refused
from gateway.runtime.jobs.restoring import Doubts, doubt_the_unfinished

# Migrating fills these. The backup's rows replace them, since other rows refer to their ids.
_SEEDED = {"auth.permission", "contenttypes.contenttype", "gateway.loghead"}
_LONGEST_HEADER = 2**20


class LogDamaged(Exception):
    """The backup is whole, and the log in it does not verify."""


def restore(path: Path, actor: str) -> Doubts:
    try:
        with gzip.open(path) as file, transaction.atomic():
            _check_header(file.readline(_LONGEST_HEADER))
            return _load(map(json.loads, file), actor)
    except (EOFError, StopIteration):
        fault = "it is cut short. Copy it again, or use another backup"
    except (gzip.BadGzipFile, zlib.error, ValueError, TypeError, KeyError, ValidationError, IntegrityError):
        fault = "it is damaged, or was not made by `govsite backup`"
    except (DataError, OperationalError) as error:
        fault = f"the database did not take it: {error}"
    except OSError as error:
        fault = str(error.strerror)
    except Refused as error:
        fault = str(error)
    finally:
        ContentType.objects.clear_cache()
    raise Refused(f"Cannot restore {path}: {fault}. Nothing was restored.")


def _check_header(line: bytes) -> None:
    if not line:
        raise EOFError
    header = json.loads(line)
    if header["format"] != FORMAT:
        raise ValueError
    if header["version"] != VERSION or header["migrations"] != migrations():
        raise Refused("another version of Govsite made it. Restore it with that version, and then upgrade")
    if header["encryption_key"] != fingerprints()["encryption_key"]:
        raise Refused(
            "it was made under another encryption key. Set GOVSITE_ENCRYPTION_KEY to that key, "
            "or copy secrets/encryption-key from the old GOVSITE_HOME"
        )


def _load(records: Iterator[Any], actor: str) -> Doubts:
    everything = tables()
    if read_head(lock=True).seq or any(table.rows.exists() for table in everything if table.name not in _SEEDED):
        raise Refused("this installation is not empty. Use a new GOVSITE_HOME or a new database")
    last_ids = [_load_table(table, records) for table in everything]
    # Reading to the very end is what makes gzip compare its checksum.
    if next(records) != END or next(records, None) is not None:
        raise ValueError
    connection.check_constraints()
    if not (verification := verify_log()):
        raise LogDamaged(f"The log in the backup does not verify. {verification.fault} Nothing was restored.")
    for table, last_id in zip(everything, last_ids, strict=True):
        table.continue_after(last_id)
    with locked_log() as log:
        # The secret key may be new: it signs only log-ins, and a backup holds none.
        record_keys(log, actor)
        return doubt_the_unfinished(log, actor)


def _load_table(table: Table, records: Iterator[Any]) -> int:
    heading = next(records)
    if (heading["table"], heading["columns"]) != (table.name, table.columns):
        raise ValueError
    if table.name in _SEEDED:
        table.clear()
    for left in range(heading["rows"], 0, -ROWS_AT_ONCE):
        table.insert([next(records) for _ in range(min(left, ROWS_AT_ONCE))])
    return int(heading["last_id"])
