import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_write_that_fails_says_so_on_a_phones_first_screen(site, approver, writer, open_page):
    approval = writer.call("put", key="a", value="line\n" * 30, fail="The disk is full.", sleep=0.5).approval
    page = open_page(approver, f"/approvals/{approval}/", viewport={"width": 390, "height": 664}, has_touch=True)
    site.vote(approval, approver)
    for shown in (page.locator("#state .badge.bad"), page.locator("#trouble .error")):
        expect(shown).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="See the outcome").tap()
    expect(page.locator("#outcomes .output")).to_be_in_viewport()
