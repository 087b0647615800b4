"""Bad settings, and what `check --deploy` finds."""

import json

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured

from gateway.notifications import checks
from tests.notifications.office import read_settings

HOOK = {"WEBHOOK_URL": "https://hooks.example.com/MARKER"}


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"EMAIL_URL": "mail.example.com/MARKER"}, "EMAIL_URL must be like"),
        ({"EMAIL_URL": "smtps://me:MAR/KER@mail.example.com"}, "Percent-encode"),
        ({"EMAIL_URL": "smtps://MARKER@mail.example.com"}, "EMAIL_URL must be like"),
        ({"EMAIL_URL": "smtp://me:MARKER@mail.example.com"}, "password unencrypted"),
        ({"EMAIL_FROM": "Govsite"}, "EMAIL_FROM must be one address"),
        ({"EMAIL_FROM": "a@example.com\nBcc: b@example.com"}, "EMAIL_FROM must be one address"),
        ({"WEBHOOK_URL": "ftp://hooks.example.com/MARKER"}, "WEBHOOK_URL must be"),
        (HOOK, "always signed"),
        (HOOK | {"WEBHOOK_SECRET": "whsec_MARKER00"}, "24 to 64 random bytes"),
        ({"CHAT_GROUPS": "editors=slack://MARKER"}, "CHAT_GROUPS must be a JSON object"),
        ({"CHAT_GROUPS": '{"editors": ["slack://MARKER"]}'}, "CHAT_GROUPS must be a JSON object"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(variables, complaint):
    with pytest.raises(ImproperlyConfigured, match=complaint) as caught:
        read_settings(**variables)
    assert "MARKER" not in str(caught.value)


def test_the_deploy_checks_find_gaps_and_send_nothing(site, office):
    def found():
        return {
            each.id.partition(".")[2]: each.msg for each in checks.channels_are_sound() + checks.people_are_reached()
        }

    site.apply()
    office.person("ada", "approvers"), site.user("ben", "approvers"), site.user("root", admin=True)
    assert list(found()) == ["W001"]
    groups = json.dumps({"aprovers": "json://chat.example.com"})
    office.configure(EMAIL_URL="smtp://mail.example.com", WEBHOOK_URL="http://hooks.example.com", CHAT_GROUPS=groups)
    assert list(found()) == ["W002", "W003", "W004", "W005"]
    assert found()["W004"].endswith(": ben, root.")


def test_an_admin_gives_a_new_person_an_address(site):
    form = {"username": "ada", "usable_password": "false", "email": "ada@example.com"}
    assert site.pages(site.user("root", admin=True)).post("/admin/auth/user/add/", form).status_code == 302
    assert User.objects.get(username="ada").email == "ada@example.com"
