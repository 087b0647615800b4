import pytest
from django.contrib.auth.hashers import make_password
from django.core.cache import cache

from tests.rig.site import PASSWORD
from tests.signon.provider import provider, running_provider  # noqa: F401


@pytest.fixture
def ada(site, settings):
    """A local admin and approver, whose password is quick to check."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    user = site.user("ada", "approvers", admin=True)
    user.email, user.password = "ada@example.com", make_password(PASSWORD)
    user.save()
    cache.clear()
    return user
