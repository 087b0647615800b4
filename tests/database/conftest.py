from contextlib import nullcontext

import pytest

from tests.rig import databases, postgresql


@pytest.fixture(scope="session")
def postgresql_server():
    with nullcontext(databases.POSTGRESQL) if databases.POSTGRESQL else postgresql.server() as url:
        yield url


@pytest.fixture
def postgresql_url(postgresql_server):
    """An empty PostgreSQL database, whichever database the suite runs on."""
    with databases.postgresql_database(url=postgresql_server) as (_, url):
        yield url
