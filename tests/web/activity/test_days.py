from datetime import UTC, datetime, time, timedelta

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from gateway.audit.index import following
from gateway.audit.index.counts import DAYS_KEPT
from gateway.models import DayCount
from gateway.web.activity import days
from tests.web.activity.reading import linked, logged
from tests.web.plans import words

TICK = timedelta(microseconds=1)


def midnight(days_ago):
    return datetime.combine(timezone.now().date() - timedelta(days=days_ago), time.min, UTC)


@pytest.mark.parametrize("days_ago", [3, DAYS_KEPT + 3], ids=["counted ahead", "read from the log"])
def test_a_day_runs_from_midnight_to_midnight_in_utc_however_long_ago(site, auditor, days_ago):
    start, end = midnight(days_ago), midnight(days_ago - 1)
    # The last is from a process whose clock is a little behind.
    moments = (start - TICK, start, end - TICK, end, end - 2 * TICK)
    _, first, last, _, late = (logged(at=moment, person="bo") for moment in moments)
    pages = site.pages(auditor)
    for who in ({"agent": "reader"}, {"person": "bo"}, {}):
        found = linked(pages.get("/activity/", {"day": start.date(), **who}))
        assert {(text[:9], *sorted(numbers)) for text, numbers in found} == {("3 allowed", first, last, late)}
    assert DayCount.objects.filter(day=start.date()).exists() == (days_ago < DAYS_KEPT)


def test_a_quiet_day_leads_to_the_last_active_one_and_a_renamed_person_to_their_other_name(site, auditor):
    logged(at=midnight(9), person="bo")
    logged(at=midnight(2), person="cy")
    bo = site.user("bo")
    bo.username = "bea"
    bo.save()
    pages = site.pages(auditor)
    page = pages.get("/activity/", {"person": "bo"})
    assert page.context["last_active"] == midnight(9).date()
    assert all("bo was renamed to bea" in words(each) for each in (page, pages.get("/activity/", {"person": "bea"})))
    bo.delete()
    assert linked(pages.get("/activity/", {"person": "bo", "day": midnight(9).date()}))


def test_a_page_says_when_the_counts_are_behind_the_log(site, auditor, monkeypatch):
    for _ in range(3):
        logged()
    pages = site.pages(auditor)
    monkeypatch.setattr(following, "BATCH", 1)
    monkeypatch.setattr(days, "PAGE_SECONDS", 0)
    assert "still being indexed" in pages.get("/activity/").text


def test_bad_filters_are_refused_and_names_stay_text(site, auditor):
    logged(person="<b>&kind=vote", tool="<i>a&b")
    pages = site.pages(auditor)
    for bad in ("day=soon", "day=0001-01-01", "day=9999-12-31", "agent=a&person=b", "tool=echo", "agent=%00"):
        assert pages.get(f"/activity/?{bad}").status_code == 400, bad
    page = pages.get("/activity/", {"person": "<b>&kind=vote"})
    assert len(linked(page)) == 2 and "<i>" not in page.text and "<b>&" not in page.text


def test_an_admin_who_is_no_auditor_sees_use_but_no_day_and_no_way_into_the_log(site, approver):
    logged(rule="old")
    admin = site.user("adm")
    admin.is_staff = True
    admin.save()
    admin.user_permissions.add(Permission.objects.get(codename="change_tool"))
    pages, paths = site.pages(admin), [f"/activity/{name}/" for name in ("tools", "rules", "scopes", "requests")]
    assert pages.get("/activity/").status_code == 403
    assert "1 allowed" in words(pages.get("/activity/tools/"))
    for path in (*paths, "/agents/reader/", "/tools/echo/"):
        page = pages.get(path)
        assert page.status_code == 200 and '"/audit/' not in page.text and '"/activity/"' not in page.text
    assert {site.pages(approver).get(path).status_code for path in ("/activity/", *paths)} == {403}
