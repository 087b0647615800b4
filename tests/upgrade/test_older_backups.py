"""Restoring into a version that has more migrations than the one that made the backup."""

import gzip
import importlib
import sys

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from oauth2_provider.models import Application

from gateway import migrations as gateway_migrations
from gateway.backup import saving
from gateway.backup.tables import migrations, tables
from gateway.models import AuditEntry
from tests.rig import databases

pytestmark = pytest.mark.slow

# Each step trips a database in its own way: PostgreSQL cannot alter `nickname` while the checks of its new rows are
# deferred, and SQLite forgets the last id of a table that it rebuilds.
LATER = {
    "9001_nicknames": """[
        migrations.CreateModel("Nickname", [
            ("id", models.BigAutoField(primary_key=True)),
            ("user", models.ForeignKey("auth.User", models.CASCADE)),
            ("text", models.TextField()),
        ]),
        migrations.AddField("NamedList", "remark", models.TextField(null=True, unique=True)),
    ]""",
    "9002_fill": """[migrations.RunSQL(
        "INSERT INTO gateway_nickname (user_id, text) SELECT id, upper(username) FROM auth_user"
    )]""",
    "9003_require": '[migrations.AddConstraint("Nickname", models.UniqueConstraint(fields=["text"], name="once"))]',
}


@pytest.fixture
def backup(site):
    site.apply(lists={"kept": [1], "removed": [2]})
    site.apply(lists={"kept": [1]})
    site.user("approver-1", "approvers").user_permissions.add(Permission.objects.get(codename="view_tool"))
    site.command("backup", path := site.folder / "govsite.backup")
    return path


@pytest.fixture
def target(site, backup, template_database):
    """Points this process at an empty installation."""
    (site.folder / "target").mkdir()
    with databases.copy_of(template_database, site.folder / "target"):
        yield


@pytest.fixture
def later_version(site, target, monkeypatch):
    """Gives `gateway` the migrations of LATER. As the `govsite` command would, it applies them to the empty target."""
    (folder := site.folder / "migrations").mkdir()
    [previous] = MigrationLoader(None).graph.leaf_nodes("gateway")
    for name, operations in LATER.items():
        (folder / f"{name}.py").write_text(
            "from django.db import migrations, models\n"
            f"class Migration(migrations.Migration):\n    dependencies = [{previous}]\n    operations = {operations}\n"
        )
        previous = ("gateway", name)
    monkeypatch.setattr(gateway_migrations, "__path__", [*gateway_migrations.__path__, str(folder)])
    # Or the loader's reloading of the package would put its path back.
    monkeypatch.setattr("django.db.migrations.loader.reload", lambda module: module)
    importlib.invalidate_caches()
    call_command("migrate", verbosity=0, skip_checks=True)
    yield
    for name in LATER:
        sys.modules.pop(f"gateway.migrations.{name}")


def query(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def everything():
    return {table: query(f"SELECT * FROM {table} ORDER BY 1") for table in connection.introspection.table_names()}


def test_the_rows_of_an_older_backup_go_through_the_later_migrations(site, backup, later_version):
    applied = migrations()
    assert "The log verifies" in site.command("restore", backup)
    assert query("SELECT text FROM gateway_nickname") == [("APPROVER-1",)]
    assert migrations() == applied
    assert User.objects.get().has_perm("gateway.view_tool")
    assert Permission.objects.filter(codename="view_nickname").exists()
    site.apply(lists={"kept": [1], "new": [3]})
    assert query("SELECT id FROM gateway_namedlist WHERE name = 'new'") == [(3,)], "an id must not be given out again"
    assert site.caller("reader").call("echo").verdict == "allow"
    with pytest.raises(IntegrityError, match="append-only"):
        AuditEntry.objects.update(kind="call")
    with pytest.raises(IntegrityError):
        User.groups.through.objects.create(user_id=404, group_id=404)


@pytest.mark.timeout(300)
def test_a_failed_restore_of_an_older_backup_changes_nothing_and_can_be_tried_again(site, backup, later_version):
    whole, before = backup.read_bytes(), everything()
    text = gzip.decompress(whole)
    [user] = [line for line in text.splitlines(keepends=True) if b"pbkdf2" in line]
    twins = user + user.replace(b"[1,", b"[2,", 1).replace(b"approver-1", b"APPROVER-1")
    heading = text[text.index(b'{"table":"auth.user"') :].splitlines()[0]
    cases = [
        (whole[:-1], 2, "cut short"),
        (gzip.compress(text.replace(b'"is_staff"', b'"is_other"')), 2, "damaged"),
        (
            gzip.compress(text.replace(user, twins).replace(heading, heading.replace(b'"rows":1', b'"rows":2'))),
            2,
            "migrating its data to this version failed: IntegrityError",
        ),
        (gzip.compress(text.replace(b"approver-1", b"approver-2")), 1, "does not verify"),
    ]
    for data, status, cause in cases:
        backup.write_bytes(data)
        with pytest.raises(CommandError, match=f"(?s){cause}.*Nothing was restored") as refusal:
            site.command("restore", backup)
        assert (refusal.value.returncode, everything()) == (status, before)
    backup.write_bytes(whole)
    assert "The log verifies" in site.command("restore", backup)


def test_an_installation_that_is_in_use_is_not_rebuilt(site, backup, later_version):
    site.user("resident")
    before = everything()
    with pytest.raises(CommandError, match="not empty"):
        site.command("restore", backup)
    assert everything() == before


def test_a_backup_made_with_older_libraries_goes_through_their_migrations(site, template_database, monkeypatch):
    applied = migrations()
    executor = MigrationExecutor(connection)
    [source] = [key for key in executor.loader.graph.nodes if key[1].endswith("application_registration_source")]
    [earlier] = executor.loader.graph.node_map[source].parents
    older = executor.migrate([earlier.key]).apps
    older.get_model("oauth2_provider", "Application").objects.create(name="Example app", dcr_created=True)
    with monkeypatch.context() as patches:
        patches.setattr(saving, "tables", lambda: tables(older))
        site.command("backup", site.folder / "backup")

    (site.folder / "target").mkdir()
    with databases.copy_of(template_database, site.folder / "target"):
        site.command("restore", site.folder / "backup")
        assert list(Application.objects.values_list("name", "registration_source")) == [("Example app", "dcr")]
        assert migrations() == applied


def test_a_table_that_is_not_govsites_is_left_alone(site, backup, later_version):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE neighbour AS SELECT 7 AS number")
    site.command("restore", backup)
    assert query("SELECT number FROM neighbour") == [(7,)]
