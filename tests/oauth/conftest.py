import pytest

from tests.oauth.apps import App


@pytest.fixture
def ada(site):
    site.apply(agents={"writer": {"used_by": ["staff"]}, "reader": {"used_by": ["staff", "guests"]}})
    return site.user("ada", "staff", "approvers")


@pytest.fixture
def app(site, ada):
    return App(site)
