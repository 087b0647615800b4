from contextlib import nullcontext

import pytest

from evals import gate
from tests.evals.gate.project import Project


@pytest.fixture
def project(site, pool, monkeypatch):
    """The commands use the session's sandbox, as starting one takes longer than the cases."""
    monkeypatch.setattr(gate, "sandbox", lambda: nullcontext(pool))
    return Project(site)
