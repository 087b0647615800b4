from contextlib import nullcontext

import pytest

from evals import adding, gate
from tests.evals.gate.project import Project


@pytest.fixture
def project(site, pool, monkeypatch):
    """The commands use the session's sandbox, as starting one takes longer than the cases."""
    for module in (gate, adding):
        monkeypatch.setattr(module, "sandbox", lambda: nullcontext(pool))
    return Project(site)
