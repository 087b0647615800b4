"""Fixtures for the system's Chromium."""

import pytest
from django.conf import settings
from playwright.sync_api import sync_playwright

from tests.rig.programs import program

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so a module that uses it holds no async tests."""
    path = program(*BROWSERS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser, site):
    """Opens a page as a logged-in user, or as nobody. A script error or a CSP violation fails the test.

    To close one early, close its context. Chromium drops a `page.close()` that meets a navigation, which then hangs.
    """
    contexts, errors = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            errors.append(message.text)

    def open_page(user, path="/", *, url=None, **options):
        url = url or site.serve()
        contexts.append(context := browser.new_context(base_url=url, **options))
        if user:
            name = settings.SESSION_COOKIE_NAME
            context.add_cookies([{"name": name, "value": site.pages(user).cookies[name].value, "url": url}])
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(path)
        return page

    yield open_page
    seen = list(errors)
    for context in contexts:
        context.close()
    assert not seen
