import pytest
from playwright.sync_api import expect

from tests.rig.site import PASSWORD
from tests.signon.people import code
from tests.signon.provider import NOISY

pytestmark = NOISY
PHONE = {"viewport": {"width": 390, "height": 800}}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()


def look_at(page, heading):
    expect(page.locator("h1")).to_have_text(heading)
    assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")


def give_password(page):
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")


@pytest.mark.slow
def test_someone_enrols_because_they_must_and_then_logs_in_with_a_code(site, ada, open_page, settings):
    settings.GOVSITE_TOTP_REQUIRED = True
    page = open_page(None, "/runs/", **PHONE)
    give_password(page)
    look_at(page, "Set up an authenticator app")
    assert page.locator(".qr").evaluate("image => image.naturalWidth")
    secret = page.locator("#secret").inner_text()
    page.get_by_label("Code:").fill(code(secret))
    press(page, "Turn on")
    look_at(page, "Recovery codes")
    press(page, "Continue")
    expect(page.locator("h1")).to_have_text("Runs")

    page.locator(".account summary").click()
    press(page, "Log out")
    give_password(page)
    look_at(page, "Enter your code")
    page.get_by_label("Code:").fill(code(secret, 1))
    press(page, "Log in")
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")
    page.locator(".account summary").click()
    press(page, "Connected apps")
    page.locator(".account summary").click()
    press(page, "Security")
    expect(page.locator(".badge")).to_have_text("On")


@pytest.mark.slow
def test_single_sign_on_leads_through_the_provider_to_the_admin(site, provider, open_page, settings):
    provider.configure(settings, site.serve())
    provider.set("s-1", "operators")
    page = open_page(None, "/admin/", **PHONE)
    press(page, "Use single sign-on")
    page.locator("input[name=sub]").fill("s-1")
    page.locator("input[name=sub]").press("Enter")
    expect(page).to_have_url(f"{site.url}/admin/")
    press(page, "Security")
    expect(page.locator("main")).to_contain_text(provider.url)
