"""Taking an empty database back to an earlier schema, and forward again, inside the caller's one transaction.

Both databases can roll a change of schema back. So no migration may need to run outside a transaction.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.apps.registry import Apps
from django.core.management import call_command
from django.core.management.commands import migrate
from django.db import connection, transaction
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.migrations.state import ProjectState

# Dropping a table takes its triggers with it, but not their functions, which a migration would then fail to create.
_TRIGGER_FUNCTIONS = (
    "SELECT DISTINCT tgfoid::regprocedure::text FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid "
    "WHERE tgrelid = ANY(%s::regclass[]) AND starts_with(proname, 'gateway_')"
)


@contextmanager
def schema_transaction() -> Iterator[None]:
    """SQLite changes a schema only with foreign keys off, and cannot turn them off once a transaction has begun."""
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield


def unknown_among(migrations: Collection[str]) -> list[str]:
    """Those that neither this version of Govsite nor its libraries have."""
    on_disk = MigrationLoader(None).disk_migrations
    known = {*on_disk, *(replaced for migration in on_disk.values() for replaced in migration.replaces)}
    return sorted(set(migrations) - {f"{app}.{name}" for app, name in known})


def rebuild_at(migrations: Collection[str]) -> Apps:
    """Drops Govsite's tables with all their rows, and applies only these migrations. Returns the models of that time.

    Migrating backwards would not do, since migrations need not be reversible.
    """
    _drop_tables()
    executor = _executor_as_after(migrations)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    plan = [step for step in everything if (step[0].app_label, step[0].name) in executor.loader.applied_migrations]
    state = executor.migrate(None, plan, ProjectState(real_apps=executor.loader.unmigrated_apps))
    state.clear_delayed_apps_cache()
    return state.apps


def migrate_forward() -> None:
    call_command(_Migrate(), verbosity=0, interactive=False, skip_checks=True)


class _Migrate(migrate.Command):
    def migration_progress_callback(self, action: str, migration: Migration | None = None, fake: bool = False) -> None:
        _check_as_a_commit_would(action)


def _check_as_a_commit_would(action: str, *_: object) -> None:
    """PostgreSQL will not alter a table while checks of its foreign keys are pending.

    This also defers again the checks that a migration made immediate, under which rows would not load in any order.
    """
    if action == "apply_success" and connection.vendor == "postgresql":
        connection.check_constraints()


def _drop_tables() -> None:
    made = MigrationLoader(connection).project_state().apps.get_models(include_auto_created=True)
    quoted = [connection.ops.quote_name(m._meta.db_table) for m in made if m._meta.managed and not m._meta.proxy]
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            # No model stands for SQLite's text index.
            for table in (*quoted, "gateway_textindex"):
                cursor.execute(f"DROP TABLE {table}")
            return
        cursor.execute(_TRIGGER_FUNCTIONS, [quoted])
        functions = [function for [function] in cursor.fetchall()]
        # Without CASCADE, so that someone's view of a table stops the restore, and is not lost.
        cursor.execute(f"DROP TABLE {', '.join(quoted)}")
        for function in functions:
            cursor.execute(f"DROP FUNCTION {function}")


def _executor_as_after(migrations: Collection[str]) -> MigrationExecutor:
    """Django chooses between a squashed migration and its parts by what the database records, so it is shown these."""
    recorder = MigrationRecorder(connection)
    recorder.flush()
    for migration in migrations:
        recorder.record_applied(*migration.split(".", 1))
    executor = MigrationExecutor(connection, _check_as_a_commit_would)
    executor.loader.check_consistent_history(connection)
    recorder.flush()
    return executor
