import os
import shutil
from collections import Counter

import pytest
from django.conf import settings as product_settings

from tests.rig import databases
from tests.rig.browser import browser, open_page  # noqa: F401
from tests.rig.certificates import tls  # noqa: F401
from tests.rig.site import Site


def pytest_xdist_auto_num_workers():
    """A test spends much of its time waiting for a server."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Workers take the longest files first. By xdist's own order, a file of one long test would begin last."""
    yield
    # Playwright's event loop stays until its module ends, and Django's test client cannot run beside it.
    places = {path: place for place, path in enumerate(dict.fromkeys(item.path for item in items))}
    items.sort(key=lambda item: (places[item.path], "browser" in item.fixturenames))
    if hasattr(config, "workerinput"):
        seconds = Counter()
        for item in items:
            seconds[item.path] += _likely_seconds(item)
        items.sort(key=lambda item: (-seconds[item.path], item.path))


def _likely_seconds(item):
    if limit := item.get_closest_marker("timeout"):
        return limit.args[0] / 4
    if item.get_closest_marker("slow") or "browser" in item.fixturenames:
        return 5
    return 0.3 if "template_database" in item.fixturenames else 0.02


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """CI sets this, so that a missing program cannot make it pass."""
    if os.environ.get("GOVSITE_TEST_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (GOVSITE_TEST_NO_SKIPS is set)"
    return report


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def template_database(django_db_blocker):
    with django_db_blocker.unblock(), databases.template() as template:
        yield template


@pytest.fixture
def site(template_database, tmp_path, settings):
    """An empty installation, with a data folder and a database of its own."""
    home, folder = tmp_path / "home", tmp_path / "work"
    home.mkdir(mode=0o700)
    folder.mkdir()
    shutil.copytree(product_settings.GOVSITE_HOME / "secrets", home / "secrets")
    settings.GOVSITE_HOME = home
    with databases.copy_of(template_database, home) as env, Site(folder, home, env) as site:
        yield site
