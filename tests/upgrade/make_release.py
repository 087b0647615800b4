"""Stores what a released version leaves behind, for `test_releases.py` to open in every later one.

    python -m tests.upgrade.make_release CHECKOUT NAME

CHECKOUT is a checkout of the release, with its own `.venv`. The result is `releases/NAME/`: commit it, and never
remake it. For what a new release can store, first add to `sample/` and `history.py`.
"""

import argparse
import gzip
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.upgrade import history
from tests.upgrade.installation import Installation

HERE = Path(__file__).parent
# So long ago that everything in it has expired. A test that looked at the real date would fail at once.
BEGINNING = datetime(2024, 1, 8, 9, tzinfo=UTC)
# Commands that change nothing that the others print. The last adds to the eval history.
REPORTS = (
    "policy export",
    "policy diff policy.yaml",
    "policy diff draft.yaml",
    "policy replay draft.yaml --json",
    "tools clerk --json",
    "keys list --json",
    "users list --json",
    "approvals list --json",
    "runs list --json",
    "evalruns list --json",
    "evalruns export",
    "evals cases.yaml --policy policy.yaml --json",
)
KEPT = ("*.yaml", "*.json", "*.jsonl", "*.key", "*.checkpoint")


def make(checkout, target):
    with tempfile.TemporaryDirectory() as scratch:
        folder, home, stored = Path(scratch, "work"), Path(scratch, "home"), Path(scratch, "stored")
        shutil.copytree(HERE / "sample", folder)
        stored.mkdir()
        _write_draft(folder)
        _fill_store(folder / "store.sqlite3")
        with Installation(folder, home, now=BEGINNING, python=checkout / ".venv" / "bin" / "python") as site:
            site.run("policy lock policy.yaml")
            facts = history.play(site)
            _store(site, facts, stored)
        for path in filter(Path.is_file, stored.rglob("*")):
            for local in (scratch, checkout, HERE.parents[1]):
                assert str(local) not in path.read_text(encoding="utf-8"), f"{path.name} names {local}"
        shutil.copytree(stored, target)


def _write_draft(folder):
    policy = (folder / "policy.yaml").read_text()
    (folder / "draft.yaml").write_text(policy.replace("limit: 100", "limit: 50").replace("[Mallory Ltd]", "[Eve Inc]"))


def _fill_store(path):
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("CREATE TABLE item (key TEXT PRIMARY KEY, value TEXT)")
        store.executemany("INSERT INTO item VALUES (?, ?)", [(k, json.dumps(v)) for k, v in history.STORED.items()])


def _store(site, facts, stored):
    (site.folder / "log.jsonl").write_text(site.run("audit export"), encoding="utf-8")
    site.run("backup backup")
    (stored / "backup.jsonl").write_bytes(gzip.decompress((site.folder / "backup").read_bytes()))
    _dump(site.home / "govsite.sqlite3", stored / "database.sql")
    _dump(site.folder / "store.sqlite3", stored / "store.sql")
    files = [*(site.home / "secrets").iterdir(), site.home / "last-checkpoint"]
    facts = {
        "about": "Synthetic. These keys, tokens and passwords protect nothing but this folder's database.",
        "now": site.now().isoformat(),
        "home": {path.relative_to(site.home).as_posix(): path.read_text(encoding="utf-8") for path in sorted(files)},
        **facts,
    }
    _write_json(stored / "facts.json", facts)
    _write_json(stored / "reports.json", {command: site.report(command) for command in REPORTS})
    (stored / "files").mkdir()
    for pattern in KEPT:
        for path in site.folder.glob(pattern):
            shutil.copy(path, stored / "files")


def _dump(database, path):
    with closing(sqlite3.connect(database)) as opened:
        path.write_text("".join(f"{statement}\n" for statement in opened.iterdump()), encoding="utf-8")


def _write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("name")
    options = parser.parse_args()
    if (release := HERE / "releases" / options.name).exists():
        parser.error(f"{release} exists, and a release is stored only once.")
    make(options.checkout.absolute(), release)
