import pytest

from tests.evals.gate.conftest import project
from tests.web.conftest import approver, auditor, writer

__all__ = ["approver", "auditor", "project", "writer"]


@pytest.fixture
def admin(site):
    return site.pages(site.user("root", admin=True))
