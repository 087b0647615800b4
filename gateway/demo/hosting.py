"""What the example servers share: a SQLite file for their state, their annotations and their command line."""

import argparse
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False)
OVERWRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)


class State:
    """A database that is seeded once, also when several gateway processes start the same server together."""

    def __init__(self, path: Path, seed: list[str]) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.writing() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] == 0:
                for statement in seed:
                    database.execute(statement)
                database.execute("PRAGMA user_version = 1")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        # The SDK runs each call in a thread, so each has a connection of its own.
        with closing(sqlite3.connect(self._path, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which an exception rolls back."""
        with self.reading() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database


def serve(build: Callable[[Path], MCPServer], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--state", type=Path, required=True, metavar="FILE", help="a SQLite file, made on first use")
    path = parser.parse_args().state
    try:
        server = build(path)
    except (OSError, sqlite3.Error) as error:
        parser.error(f"cannot keep state in {path}: {error}. Give --state another file.")
    server.run("stdio")
