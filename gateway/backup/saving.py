"""Writing a backup: gzipped lines of JSON. A header; for each table a heading and then its rows; an end mark."""

import gzip
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gateway.audit.fingerprints import fingerprints
from gateway.audit.log import Head, read_head
from gateway.backup.tables import as_text, migrations, snapshot, tables
from gateway.refusals import Refused

FORMAT = "govsite-backup"
VERSION = 1
END = {"end": True}


def back_up(path: Path) -> Head:
    """The file appears whole or not at all, and only its owner can read it. Returns the head of the log in it."""
    if os.path.lexists(path):
        raise Refused(f"{path} exists. Choose another name, or remove it first.")
    encode = json.JSONEncoder(default=as_text, separators=(",", ":")).encode
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".govsite-backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed, snapshot():
                    head = read_head()
                    packed.writelines(f"{encode(record)}\n".encode() for record in _records())
                file.flush()
                os.fsync(file.fileno())
            draft.rename(path)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None
    return head


def _records() -> Iterator[object]:
    key = fingerprints()["encryption_key"]
    yield {"format": FORMAT, "version": VERSION, "migrations": migrations(), "encryption_key": key}
    for table in tables():
        yield {"table": table.name, "columns": table.columns, "rows": table.rows.count(), "last_id": table.last_id()}
        yield from table.read()
    yield END
