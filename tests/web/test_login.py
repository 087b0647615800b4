import pytest
from django.test import Client

from tests.rig.site import PASSWORD


@pytest.fixture
def user(site):
    user = site.user("ada", admin=True)
    user.set_password(PASSWORD)
    user.save()
    return user


@pytest.fixture
def visitor():
    return Client(headers={"host": "localhost"})


def log_in(visitor, password=PASSWORD, name="ada", **more):
    return visitor.post("/login/", {"username": name, "password": password, **more})


def test_a_login_leads_on_only_to_this_site(user, visitor):
    assert log_in(visitor, next="/audit/").url == "/audit/"
    assert log_in(visitor, next="https://example.com/").url == "/"


def test_five_failures_lock_out_even_the_right_password(user, visitor):
    assert [log_in(visitor, "wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = log_in(visitor)
    assert locked.status_code == 429
    assert "Wait 15 minutes" in locked.text
    assert visitor.get("/").status_code == 302
    assert log_in(visitor, "wrong", name="someone else").status_code == 200


def test_logging_out_takes_a_post(site, user):
    pages = site.pages(user)
    assert pages.get("/logout/").status_code == 405
    assert pages.post("/logout/").url == "/login/"
    assert pages.get("/").status_code == 302


def test_a_new_password_ends_other_sessions(site, user):
    here, elsewhere = site.pages(user), site.pages(user)
    new = "another synthetic phrase"
    changed = here.post(
        "/password/", {"old_password": PASSWORD, "new_password1": new, "new_password2": new}, follow=True
    )
    assert "Password changed" in changed.text
    assert (here.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)


def test_pages_allow_no_inline_script_and_no_framing(site, visitor):
    policy = visitor.get("/login/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
