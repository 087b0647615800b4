import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from evals import jobs
from evals.history.storing import store
from evals.models import GateJob
from tests.evals.gate.reports import report

pytestmark = pytest.mark.slow
SHOWN = {"use_inner_text": True, "timeout": 20_000}


def expect_failed_requests(page):
    """htmx writes each one to the console, where any other error still fails the test."""
    page.evaluate("""() => {
        const report = console.error;
        console.error = (text) => /^(htmx:(afterRequest|sendError)|Response Status Error)/.test(text) || report(text);
    }""")


def test_a_request_that_fails_says_so_in_place_of_what_it_last_showed(site, auditor, open_page):
    page = open_page(auditor, "/audit/")
    # A live update could be first to find that the login has ended, and would close the page.
    page.route("**/audit/", lambda route: route.fulfill(status=204))
    expect_failed_requests(page)
    card, verify = page.locator("#verification"), page.get_by_role("button", name="Verify")
    verify.click()
    expect(card).to_contain_text("verified 2 entries", **SHOWN)
    for fail, message in (
        (lambda route: route.abort(), "The gateway did not answer."),
        (lambda route: route.fulfill(status=502, body="Bad gateway"), "The gateway answered with an error (HTTP 502)."),
    ):
        page.route("**/audit/verify/", fail)
        verify.click()
        expect(card).to_have_text(f"{message} Reload the page", **SHOWN)
        page.unroute("**/audit/verify/")
    verify.click()
    expect(card).to_contain_text("verified 2 entries", **SHOWN)
    Session.objects.all().delete()
    verify.click()
    expect(card).to_have_text("You are no longer logged in. Log in again", **SHOWN)
    expect(page.locator("input[type=password]")).to_have_count(0)


def test_the_overviews_card_follows_the_gate_and_gets_over_a_lost_connection(site, auditor, open_page):
    jobs.claim_for("root")
    page = open_page(auditor, "/")
    expect_failed_requests(page)
    card = page.locator("#gate")
    expect(card).to_contain_text("running now", **SHOWN)
    page.route("**/evals/panel/*", lambda route: route.abort())
    expect(card).to_contain_text("did not answer", **SHOWN)
    expect(card.get_by_text("running now")).to_be_hidden()
    store(report())
    GateJob.objects.update(claim="")
    page.unroute("**/evals/panel/*")
    expect(card).to_contain_text("passed", **SHOWN)
    expect(card).not_to_contain_text("running now")
