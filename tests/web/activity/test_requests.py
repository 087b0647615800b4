from datetime import timedelta

from django.utils import timezone

from gateway.models import Approval
from gateway.web.activity import requests
from tests.web.plans import words


def test_times_are_of_answered_requests_and_a_period_that_is_cut_short_says_so(site, auditor, writer, monkeypatch):
    now = timezone.now()
    minutes = [("approved", each) for each in range(3, 12)] + [("rejected", 300), ("withdrawn", 900), ("waiting", 0)]
    for number, (state, wait) in enumerate([*minutes, ("approved", 1)]):
        asked = now - timedelta(days=40 if number == len(minutes) else 2, seconds=number)
        times = {"created_at": asked, "decided_at": asked + timedelta(minutes=wait) if wait else None}
        request = writer.call("put", key=str(number), value=1).approval
        Approval.objects.filter(id=request).update(state=state, expires_at=now, **times)
    pages = site.pages(auditor)
    assert (
        "12 requests 90% yes half answered within 8 min nine in ten within 11 min "
        "9 approved 1 rejected 1 expired 1 withdrawn"
    ) in words(pages.get("/activity/requests/"))
    assert "13 requests" in words(pages.get("/activity/requests/?days=365"))
    assert "Nobody was asked" in words(pages.get("/activity/requests/?days=1"))
    assert pages.get("/activity/requests/?days=0").status_code == 400

    monkeypatch.setattr(requests, "MOST_REQUESTS", 4)
    text = words(pages.get("/activity/requests/"))
    assert "too many to count" in text and "4 requests" in text
