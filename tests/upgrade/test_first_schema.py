"""`first_schema/` is a data folder as the first Govsite that served calls left it: a dump of its database, its secrets,
and its policy as it exported it. It holds a write that ran, one that was rejected and one that waits. Never remake it.
"""

import json
import os
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.desk import logged_in, submit
from tests.rig.site import Site

STORED = Path(__file__).with_name("first_schema")
FACTS = json.loads((STORED / "facts.json").read_text())


def unpack(home):
    (home / "secrets").mkdir(parents=True)
    for name, secret in FACTS["secrets"].items():
        (home / "secrets" / name).write_text(secret)
    with closing(sqlite3.connect(home / "govsite.sqlite3")) as database, database:
        database.executescript((STORED / "database.sql").read_text(encoding="utf-8"))
        database.execute("UPDATE gateway_approval SET expires_at = datetime('now', '1 day') WHERE state = 'waiting'")


def rows_in(home, columns=None):
    """Each table's columns, and its rows in those columns."""
    with closing(sqlite3.connect(home / "govsite.sqlite3")) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'sqlite_sequence'")
        columns = columns or {
            table: ", ".join(f'"{column[1]}"' for column in database.execute(f"PRAGMA table_info({table})"))
            for [table] in names.fetchall()
        }
        return columns, {table: set(database.execute(f"SELECT {some} FROM {table}")) for table, some in columns.items()}


@pytest.mark.slow
def test_a_data_folder_of_the_first_schema_opens_whole_and_goes_on_working(tmp_path):
    home, store, token = tmp_path / "home", tmp_path / "sample-store", tmp_path / "token"
    unpack(home)
    columns, before = rows_in(home)
    with Site(tmp_path, home, {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}) as site:
        assert "19 entries" in site.run("audit", "verify").stdout
        after = rows_in(home, columns)[1]
        assert {table: rows - after[table] for table, rows in before.items() if rows - after[table]} == {}
        assert site.run("policy", "export").stdout == (STORED / "policy.yaml").read_text()

        serve = shlex.join(site.recorder()["command"])
        store.write_text(f'#!/bin/sh\nprintf %s "$STORE_TOKEN" > {shlex.quote(str(token))}\nexec {serve}\n')
        store.chmod(0o700)
        url = site.spawn().url
        agent = site.caller(key=FACTS["key"], url=url)
        assert site.caller(key=FACTS["revoked_key"], url=url).post("tools/list").status_code == 401
        assert "Zoë" in agent.wait(FACTS["done"]).text
        assert "Not this one" in agent.wait(FACTS["rejected"]).text
        with logged_in(url, FACTS["user"], FACTS["password"]) as pages:
            for path in ("/", "/runs/", "/tools/", "/audit/", "/admin/", f"/approvals/{FACTS['done']}/"):
                assert pages.get(path).status_code == 200, path
            assert "outside" not in pages.get("/admin/").text
            submit(pages, f"/approvals/{FACTS['waiting']}/", decision="approve")
        assert agent.wait(FACTS["waiting"]).decision["state"] == "done"
        assert site.received() == [{"tool": "put", "arguments": {"key": "c", "value": "later"}}]
        assert token.read_text() == FACTS["store_token"]
        assert site.run("audit", "verify").returncode == 0
