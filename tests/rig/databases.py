"""A real database for each test, copied from one that was migrated once. The log's triggers rule out flushing."""

import os
import secrets
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from govsite.home import DATABASE_FILE

POSTGRESQL = os.environ.get("GOVSITE_TEST_DATABASE_URL", "")


@contextmanager
def template():
    if not POSTGRESQL:
        _migrate()
        yield settings.GOVSITE_HOME / DATABASE_FILE
        return
    with postgresql_database() as (name, _), _using(name):
        _migrate()
        yield name


@contextmanager
def copy_of(source, home):
    """Points this process at the copy, and yields the environment that points a child process at it."""
    if not POSTGRESQL:
        shutil.copy(source, home / DATABASE_FILE)
        with _using(home / DATABASE_FILE):
            yield {}
        return
    with postgresql_database(source) as (name, url), _using(name):
        yield {"GOVSITE_DATABASE_URL": url}


@contextmanager
def moved_to(url):
    """Points this process at a database of another PostgreSQL server, and yields the environment for a child."""
    parts = urlsplit(url)
    with _using(parts.path[1:], HOST=parts.hostname, PORT=parts.port, USER=parts.username, PASSWORD=parts.password):
        yield {"GOVSITE_DATABASE_URL": url}


@contextmanager
def postgresql_database(source="template0", url=POSTGRESQL):
    name = f"govsite_test_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as server:
        # From version 15, the default sends every page through the log.
        strategy = "STRATEGY FILE_COPY" if server.info.server_version >= 150000 else ""
        server.execute(f"CREATE DATABASE {name} TEMPLATE {source} {strategy}")
    try:
        yield name, urlsplit(url)._replace(path=name).geturl()
    finally:
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _migrate():
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()


@contextmanager
def _using(name, **more):
    connection.close()
    # Every thread's connection is made from this one dictionary.
    previous = dict(connection.settings_dict)
    connection.settings_dict.update(NAME=name, **more)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict.update(previous)
