import pytest

from evals.harness.sandbox import sandbox


@pytest.fixture(scope="session")
def pool():
    with sandbox(1) as pool:
        yield pool
