import pytest
from django.core.cache import cache

from tests.signon.provider import provider, running_provider  # noqa: F401


@pytest.fixture
def ada(site):
    """A local admin and approver."""
    user = site.user("ada", "approvers", admin=True)
    user.email = "ada@example.com"
    user.save()
    cache.clear()
    return user
